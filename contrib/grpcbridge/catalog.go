package grpcbridge

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A catalog is what reflection may tell: the exposed services and the types that
// they reach. The rest of their files is cut away.
type catalog struct {
	services   []string
	files      map[string]*catalogFile
	symbols    map[protoreflect.FullName]string // to the path of its file
	extensions map[protoreflect.FullName][]protoreflect.FieldDescriptor
}

type catalogFile struct {
	protoreflect.FileDescriptor
	encoded []byte
}

func newCatalog() *catalog {
	return &catalog{
		files:      map[string]*catalogFile{},
		symbols:    map[protoreflect.FullName]string{},
		extensions: map[protoreflect.FullName][]protoreflect.FieldDescriptor{},
	}
}

func each[D any](list interface {
	Len() int
	Get(int) D
}) iter.Seq[D] {
	return func(yield func(D) bool) {
		for i := range list.Len() {
			if !yield(list.Get(i)) {
				return
			}
		}
	}
}

func addAll[D protoreflect.Descriptor](c *catalog, all iter.Seq[D]) {
	for d := range all {
		c.add(d)
	}
}

// add takes in d and all that it needs. A nested type needs the whole of its outermost one.
func (c *catalog) add(d protoreflect.Descriptor) {
	if d == nil || d.IsPlaceholder() || c.symbols[d.FullName()] != "" {
		return
	}
	c.symbols[d.FullName()] = d.ParentFile().Path()
	if file, outermost := d.Parent().(protoreflect.FileDescriptor); outermost {
		c.addFile(file)
	} else {
		c.add(d.Parent())
	}
	switch d := d.(type) {
	case protoreflect.ServiceDescriptor:
		c.services = append(c.services, string(d.FullName()))
		addAll(c, each(d.Methods()))
	case protoreflect.MethodDescriptor:
		c.add(d.Input())
		c.add(d.Output())
	case protoreflect.MessageDescriptor:
		addAll(c, each(d.Fields()))
		addAll(c, each(d.Oneofs()))
		addAll(c, each(d.Messages()))
		addAll(c, each(d.Enums()))
		addAll(c, each(d.Extensions()))
	case protoreflect.EnumDescriptor:
		addAll(c, each(d.Values()))
	case protoreflect.FieldDescriptor:
		c.add(d.Message())
		c.add(d.Enum())
		if extended := d.ContainingMessage(); d.IsExtension() {
			c.add(extended)
			c.extensions[extended.FullName()] = append(c.extensions[extended.FullName()], d)
		}
	}
}

func (c *catalog) addFile(file protoreflect.FileDescriptor) {
	if c.files[file.Path()] != nil || file.IsPlaceholder() {
		return
	}
	c.files[file.Path()] = &catalogFile{FileDescriptor: file}
	for imported := range each(file.Imports()) {
		c.addFile(imported.FileDescriptor)
	}
	// Clients mix these with their own copies, so they stay whole.
	if strings.HasPrefix(file.Path(), "google/protobuf/") {
		addAll(c, each(file.Messages()))
		addAll(c, each(file.Enums()))
	}
}

// seal adds the extensions of what the catalog has, and encodes its files.
func (c *catalog) seal() (err error) {
	for before := -1; before != len(c.symbols); {
		before = len(c.symbols)
		for _, path := range slices.Sorted(maps.Keys(c.files)) {
			c.addExtensions(c.files[path].Extensions(), c.files[path].Messages())
		}
	}
	slices.Sort(c.services)
	for _, file := range c.files {
		cut := protodesc.ToFileDescriptorProto(file.FileDescriptor)
		cut.SourceCodeInfo = nil
		cut.Service, cut.MessageType = known(c, file, cut.Service), known(c, file, cut.MessageType)
		cut.EnumType, cut.Extension = known(c, file, cut.EnumType), known(c, file, cut.Extension)
		if file.encoded, err = proto.Marshal(cut); err != nil {
			return err
		}
	}
	return nil
}

func (c *catalog) addExtensions(extensions protoreflect.ExtensionDescriptors, scopes protoreflect.MessageDescriptors) {
	for extension := range each(extensions) {
		if c.symbols[extension.ContainingMessage().FullName()] != "" {
			c.add(extension)
		}
	}
	for scope := range each(scopes) {
		c.addExtensions(scope.Extensions(), scope.Messages())
	}
}

// known returns those of a file's declarations that the catalog has.
func known[D interface{ GetName() string }](c *catalog, file *catalogFile, declared []D) []D {
	return slices.DeleteFunc(declared, func(d D) bool { return c.symbols[file.Package().Append(protoreflect.Name(d.GetName()))] == "" })
}
