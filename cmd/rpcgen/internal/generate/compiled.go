package generate

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
)

// This file has the inputs that hold .proto files in compiled form: descriptor sets and Go packages.

// isSet reports whether a path can only mean a descriptor set, for which no extension is standard.
func isSet(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && !isProto(path) && filepath.Ext(path) != ".go"
}

// fromSet reports whether f was made from a descriptor set.
func (f *goFile) fromSet() bool { return f.source() != "" && !isProto(f.source()) }

// namedInSet returns the files that a descriptor set was made for. protoc does
// not mark them, so they are those with services, and those that no other imports.
func namedInSet(path string, read func(string) ([]byte, error)) ([]string, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	files, err := protofile.Descriptors(path, data)
	imported := map[string]bool{}
	for _, file := range files {
		for _, name := range file.Dependency {
			imported[name] = true
		}
	}
	var names []string
	for _, file := range slices.DeleteFunc(files, protofile.MarkedAsImport) {
		if !imported[file.GetName()] || len(file.Service) > 0 && !isPublished(file.GetOptions().GetGoPackage()) {
			names = append(names, file.GetName())
		}
	}
	return names, err
}

// namedInPackage returns the files with services in the job's Go package.
func (p *protoRun) namedInPackage(ctx context.Context) ([]string, error) {
	files, err := p.catalog.add(ctx, p.importPath)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("cannot find protobuf messages in %s: run `go get %[1]s`, or delete the stubs that were generated from it", p.importPath)
	}
	var names []string
	for _, file := range files {
		if len(file.embedded().GetService()) > 0 {
			names = append(names, file.protoName)
		}
	}
	return names, err
}

// packageJobs returns a job for each Go package that a pattern names for the sake
// of its protobuf services, and whether it matches no other package of the user's.
//
// A package of the user's own may be meant for its //rpcgen: marks, or have stubs from
// its .proto files. Without -out it counts only if it is named outright and has neither.
func (r *run) packageJobs(ctx context.Context, pattern string, flags protoJob) (jobs []protoJob, only bool) {
	local := strings.HasPrefix(pattern, ".") || filepath.IsAbs(pattern)
	wildcard := strings.Contains(pattern, "...") || pattern == "all"
	if gotool.ModuleRoot(r.Dir) == "" || pattern == "all" ||
		local && r.Out == "" && (wildcard || !holds(r.input(pattern).path, "*"+messagesSuffix)) {
		return nil, false
	}
	listed, err := listPackages(ctx, r.Dir, "-find", pattern)
	if err != nil {
		return nil, false // the loader of Go source reports it
	}
	inv, err := r.takeInventory(ctx, gotool.ModuleRoot(r.Dir))
	if err != nil {
		return nil, false
	}
	only = true
	for _, pkg := range listed {
		if pkg.Dir == "" && r.Out != "" {
			r.fail(fmt.Errorf("cannot find the package %s: run `go get %[1]s`", pkg.ImportPath))
		}
		own := pkg.Dir != "" && inv.modules.editable(pkg.Dir)
		only = only && !own
		if own && r.Out == "" && (wildcard || r.hasOtherSource(inv, pkg.Dir)) {
			continue
		}
		files, err := pkg.messages()
		r.fail(err)
		files = slices.DeleteFunc(files, func(file *goFile) bool { return own && file.ours() })
		descriptors := make([]*descriptorpb.FileDescriptorProto, len(files))
		for i, file := range files {
			descriptors[i] = file.embedded()
		}
		switch legacy := slices.Index(descriptors, nil); {
		case slices.ContainsFunc(descriptors, func(file *descriptorpb.FileDescriptorProto) bool { return len(file.GetService()) > 0 }):
			job := flags
			if job.importPath = pkg.ImportPath; job.out == "" && !own {
				job.out = r.Dir
			}
			jobs = append(jobs, job)
		case own || wildcard || len(files) == 0:
		case legacy >= 0:
			_, err := protofile.Descriptors(files[legacy].path, files[legacy].text)
			r.fail(err)
		default:
			r.fail(fmt.Errorf("%s has protobuf messages but no service: name the package that has the service, or import %q in a .proto file of your own", pkg.ImportPath, files[0].protoName))
		}
	}
	return jobs, only && len(jobs) > 0
}

func (r *run) hasOtherSource(inv *inventory, dir string) bool {
	return slices.ContainsFunc(r.folder(dir), func(file *goFile) bool {
		return bytes.Contains(file.text, []byte("//rpcgen:")) ||
			file.protoName != "" && slices.ContainsFunc(inv.stubsOf[path.Base(file.protoName)], func(stub *goFile) bool { return stub.origin.Package == "" })
	})
}

// removeVanished drops the output of files that the job's descriptor set or Go package once had.
func (p *protoRun) removeVanished() {
	earlier := p.byPackage[p.importPath]
	if p.descriptorSet.path != "" {
		earlier = p.bySource[p.descriptorSet.path]
	}
	for _, file := range earlier {
		p.remove(file.path)
	}
}
