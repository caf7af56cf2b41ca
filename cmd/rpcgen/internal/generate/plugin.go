package generate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	gomodule "golang.org/x/mod/module"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
	"github.com/rpcgen/rpcgen/gen"
	"github.com/rpcgen/rpcgen/idl"
)

// Plugin answers a request from protoc or buf. It returns an error only for
// input that is no request; the response carries faults in the files.
func Plugin(input []byte) ([]byte, error) {
	request := &pluginpb.CodeGeneratorRequest{}
	if err := proto.Unmarshal(input, request); err != nil || len(request.FileToGenerate) == 0 {
		return nil, errors.New("standard input is not a request from protoc or buf: to generate from Go source, name the packages, as in `go tool rpcgen .`")
	}
	response := protofile.Capabilities()
	files, err := pluginFiles(request)
	if err != nil {
		response.Error = proto.String(err.Error())
		return proto.Marshal(response)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		response.File = append(response.File, &pluginpb.CodeGeneratorResponse_File{Name: proto.String(name), Content: proto.String(string(files[name]))})
	}
	return proto.Marshal(response)
}

// pluginOptions are those of protoc-gen-go, so that one set serves both, and "messages".
type pluginOptions struct {
	messages       bool
	sourceRelative bool
	module         string
	goPackages     map[string]protofile.GoPackage
	apiLevels      []string
}

func parsePluginOptions(parameter string) (pluginOptions, error) {
	o := pluginOptions{goPackages: map[string]protofile.GoPackage{}}
	for option := range strings.SplitSeq(parameter, ",") {
		key, value, _ := strings.Cut(option, "=")
		known := true
		switch {
		case option == "", option == "paths=import":
		case option == "paths=source_relative":
			o.sourceRelative = true
		case key == "module":
			o.module = value
		case key == "messages":
			on, err := strconv.ParseBool(cmp.Or(value, "true"))
			o.messages, known = on, err == nil
		case key == "default_api_level", strings.HasPrefix(key, "apilevelM"):
			o.apiLevels = append(o.apiLevels, option)
		case strings.HasPrefix(key, "M"):
			o.goPackages[key[1:]] = protofile.ParseGoPackage(value)
			if !strings.Contains(value, ";") {
				o.goPackages[key[1:]] = protofile.GoPackage{Path: value} // protoc-gen-go takes the name from go_package
			}
		default:
			known = false
		}
		if !known {
			return o, fmt.Errorf("unknown option %q: use messages, module=PREFIX, paths=import, paths=source_relative or MFILE=PACKAGE", option)
		}
	}
	if o.module != "" && o.sourceRelative {
		return o, errors.New("the options module and paths=source_relative exclude each other")
	}
	return o, nil
}

func pluginFiles(request *pluginpb.CodeGeneratorRequest) (map[string][]byte, error) {
	options, err := parsePluginOptions(request.GetParameter())
	if err != nil {
		return nil, err
	}
	set, err := protofile.NewSet(request.ProtoFile)
	if err != nil {
		return nil, err
	}
	var faults idl.Diagnostics
	for _, file := range set.Files {
		mapped, declared := options.goPackages[file.Path()], protofile.DeclaredPackage(file)
		pkg := protofile.GoPackage{Path: cmp.Or(mapped.Path, declared.Path), Name: cmp.Or(mapped.Name, declared.Name)}
		if options.goPackages[file.Path()] = pkg; gomodule.CheckImportPath(pkg.Path) != nil {
			faults.Addf(set.Position(file), "the stubs need the full import path of this file's Go package: write option go_package = \"example.com/app/pb\", or pass the option M%s=example.com/app/pb", file.Path())
		}
	}
	if err := faults.Err(); err != nil {
		return nil, err
	}
	binding, err := set.Bind(options.goPackages, options.apiLevels...)
	if err != nil {
		return nil, err
	}
	r := &pluginRun{pluginOptions: options, set: set, binding: binding, files: map[string][]byte{}, packages: map[string][]*goFile{}}
	r.checker = newChecker(func(importPath string) []*goFile { return r.packages[importPath] })
	var others []protoreflect.FileDescriptor
	for _, file := range set.Files {
		if slices.Contains(request.FileToGenerate, file.Path()) {
			faults = append(faults, diagnostics(r.emit(file))...)
		} else {
			others = append(others, file)
		}
	}
	for _, file := range others {
		faults = append(faults, diagnostics(r.complete(file))...)
	}
	if len(faults) == 0 {
		faults = r.checker.check(nil)
	}
	return r.files, faults.Err()
}

// A pluginRun gathers the answer to one request.
type pluginRun struct {
	pluginOptions
	set      *protofile.Set
	binding  *protofile.Binding
	files    map[string][]byte
	packages map[string][]*goFile // for the checker, by import path
	checker  *checker
}

// complete gives the checker the messages of a file that is not in the request, if they
// belong to a Go package that the output is in. The output may use their names, or clash with them.
func (r *pluginRun) complete(file protoreflect.FileDescriptor) error {
	pkg := r.goPackages[file.Path()].Path
	if r.packages[pkg] == nil {
		return nil
	}
	messages, err := r.binding.Messages(file.Path())
	for name, code := range messages {
		r.packages[pkg] = append(r.packages[pkg], newGoFile(path.Join(pkg, name), code))
	}
	return err
}

// emit adds the output for one .proto file.
func (r *pluginRun) emit(file protoreflect.FileDescriptor) error {
	dir := r.goPackages[file.Path()].Path
	if r.sourceRelative {
		dir = path.Dir(file.Path())
	}
	if r.module != "" {
		rest, ok := strings.CutPrefix(dir+"/", r.module+"/")
		if !ok {
			return fmt.Errorf("%s: Go package %s is outside module=%s", file.Path(), dir, r.module)
		}
		dir = rest
	}
	made := map[string][]byte{}
	if r.messages {
		var err error
		if made, err = r.binding.Messages(file.Path()); err != nil {
			return err
		}
	}
	if file.Services().Len() > 0 {
		pkg, err := r.binding.Stubs(file.Path())
		if err != nil {
			return err
		}
		stubs, err := gen.Generate(pkg)
		if err != nil {
			return err
		}
		// Without an origin, a run on Go packages would take the file for its own stale output, and remove it.
		made[path.Join(pkg.Name, stubs[0].Name)] = origin{Name: file.Path()}.stamp(stubs[0].Data)
	}
	for name, code := range made {
		pkg := path.Join(r.goPackages[file.Path()].Path, path.Dir(name))
		name = path.Join(dir, name)
		if r.files[name] != nil {
			return fmt.Errorf("%s: another file also generates %s: rename one of them, or give them distinct Go packages", file.Path(), name)
		}
		r.files[name] = code
		r.packages[pkg] = append(r.packages[pkg], newGoFile(name, code))
		r.checker.expect(name, output{pkg: pkg, file: file, set: r.set, binding: r.binding})
	}
	return nil
}
