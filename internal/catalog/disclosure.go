package catalog

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/frame"
)

// The fields of descriptor.proto that are read here.
const (
	setFile                            = 1
	fileName, filePackage, fileService = 1, 2, 6
	serviceName                        = 1
)

// A disclosure decides what reflection tells one peer. A program links many types
// that are none of that peer's business, and a query may name any of them.
type disclosure struct {
	trusted bool // the peer holds the node's own secret
	// These are true for what belongs to a service that the peer may call, and false
	// for what belongs only to others. Files and their packages are noted on demand.
	services, packages, files map[string]bool
}

func newDisclosure(caller *engine.Peer, services []*engine.Export) *disclosure {
	_, identity := caller.Remote()
	d := &disclosure{trusted: identity.SameKey, services: map[string]bool{}, packages: map[string]bool{}, files: map[string]bool{}}
	for _, e := range services {
		name := e.Desc().Name
		d.services[name] = e.Admit(caller.AsCaller()) == nil
		d.packages[packageOf(name)] = d.packages[packageOf(name)] || d.services[name]
	}
	return d
}

func packageOf(name string) string {
	return strings.TrimPrefix(name[:max(strings.LastIndexByte(name, '.'), 0)], "*")
}

func (d *disclosure) noteFiles(services []*engine.Export) {
	for _, e := range services {
		name := e.Desc().Name
		if e.Desc().Protos == nil {
			continue
		}
		for _, f := range d.read(e.Desc().Protos()) {
			d.files[f.path] = d.files[f.path] || d.services[name]
			d.packages[f.pkg] = d.packages[f.pkg] || d.services[name]
		}
	}
}

func (d *disclosure) showsPackage(name string) bool {
	open, served := d.packages[name]
	return open || !served && d.trusted
}

// errorType returns nothing for a type that is hidden, as for one that is unknown.
func (d *disclosure) errorType(name string) (t errorType) {
	if found, ok := errorTypes.Load(name); ok && d.showsPackage(packageOf(name)) {
		t = found.(errorType)
	}
	return t
}

func (d *disclosure) hides(f protoFile) bool {
	if slices.Contains([]string{"google.protobuf", "google.rpc", "google.type"}, f.pkg) {
		return false
	}
	if open, served := d.files[f.path]; served {
		return !open
	}
	return f.hasServices || !d.showsPackage(f.pkg)
}

// protos returns the FileDescriptorSet of s, with the files of those messages that the peer may see.
func (d *disclosure) protos(s *desc.Service, inAny []string) (set []byte) {
	added := map[string]bool{}
	add := func(files []protoFile) {
		for _, f := range files {
			if !added[f.path] {
				added[f.path], set = true, frame.AppendBytes(set, setFile, f.encoded)
			}
		}
	}
	add(d.read(s.Protos()))
	for _, name := range inAny {
		// With all its imports or not at all, so that a hidden name looks like an unknown one.
		if files := d.read(s.Protos(name)); !slices.ContainsFunc(files, d.hides) {
			add(files)
		}
	}
	return set
}

// A protoFile is a FileDescriptorProto, less the services that the peer may not call.
type protoFile struct {
	path, pkg   string
	hasServices bool
	encoded     []byte
}

// read ignores errors, because the set is this program's own.
func (d *disclosure) read(set []byte) (files []protoFile) {
	_ = frame.Fields(set, func(file frame.Field) {
		f := protoFile{path: textField(file.Bytes, fileName), pkg: textField(file.Bytes, filePackage)}
		_ = frame.Fields(file.Bytes, func(part frame.Field) {
			if part.Number == fileService {
				f.hasServices = true
				if !d.services[strings.TrimPrefix(f.pkg+"."+textField(part.Bytes, serviceName), ".")] {
					return
				}
			}
			f.encoded = appendField(f.encoded, part)
		})
		files = append(files, f)
	})
	return files
}

func textField(message []byte, number uint64) (text string) {
	_ = frame.Fields(message, func(f frame.Field) {
		if f.Number == number {
			text = string(f.Bytes)
		}
	})
	return text
}

// appendField keeps zeros and high field numbers, which frames do without.
func appendField(b []byte, f frame.Field) []byte {
	if f.Bytes == nil {
		return binary.AppendUvarint(binary.AppendUvarint(b, f.Number<<3), f.Value)
	}
	return append(binary.AppendUvarint(binary.AppendUvarint(b, f.Number<<3|2), uint64(len(f.Bytes))), f.Bytes...)
}
