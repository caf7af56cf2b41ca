package protofile

import (
	"errors"
	"go/token"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

// A GoPackage is where the messages of a file live.
type GoPackage struct{ Path, Name string }

// ParseGoPackage reads "import/path" or "import/path;name". The name defaults
// as it does in protoc-gen-go, and is "" when the path suggests none.
func ParseGoPackage(text string) GoPackage {
	importPath, name, _ := strings.Cut(text, ";")
	if base := path.Base(importPath); name == "" && strings.Trim(base, "./") != "" {
		name = base
	}
	if name != "" {
		name = identifier(name)
	}
	return GoPackage{Path: importPath, Name: name}
}

func identifier(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, text)
	if first, _ := utf8.DecodeRuneInString(text); token.IsKeyword(text) || !unicode.IsLetter(first) {
		return "_" + text
	}
	return text
}

// DeclaredPackage returns what file's go_package option says.
func DeclaredPackage(file protoreflect.FileDescriptor) GoPackage {
	declared := file.Options().(*descriptorpb.FileOptions).GetGoPackage()
	if declared == "" && BuiltIn(file.Path()) {
		// The features of other languages have no Go code, and need none.
		declared = "google.golang.org/protobuf/types/descriptorpb"
	}
	return ParseGoPackage(declared)
}

// A Binding is a [Set] whose files each have a Go package.
type Binding struct {
	set    *Set
	plugin *protogen.Plugin
}

// Bind gives each file the Go package listed under its name, or else the one
// that it declares. options are those of protoc-gen-go, such as "default_api_level=API_OPAQUE".
func (s *Set) Bind(packages map[string]GoPackage, options ...string) (*Binding, error) {
	for _, file := range s.Files {
		pkg, ok := packages[file.Path()]
		if !ok {
			pkg = DeclaredPackage(file)
		}
		if pkg.Path == "" {
			continue // protogen reports it
		}
		if !strings.ContainsAny(pkg.Path, "./") {
			pkg.Path += "/" // protogen refuses the root package of a module named "app"
		}
		options = append(options, "M"+file.Path()+"="+pkg.Path+";"+pkg.Name)
	}
	plugin, err := protogen.Options{ImportRewriteFunc: func(p protogen.GoImportPath) protogen.GoImportPath {
		return protogen.GoImportPath(importPath(p))
	}}.New(&pluginpb.CodeGeneratorRequest{ProtoFile: s.protos, Parameter: proto.String(strings.Join(options, ","))})
	if err != nil {
		return nil, err
	}
	return &Binding{set: s, plugin: plugin}, nil
}

func importPath(p protogen.GoImportPath) string { return strings.TrimSuffix(string(p), "/") }

// ImportPath returns the Go package of the named file's messages.
func (b *Binding) ImportPath(name string) string {
	return importPath(b.plugin.FilesByPath[name].GoImportPath)
}

// Messages returns, by base name, what protoc-gen-go writes for the named
// file: one Go file, or two for the hybrid API.
func (b *Binding) Messages(name string) (map[string][]byte, error) {
	// A copy collects this file's output alone. protogen has no other way to
	// hand over the second file of the hybrid API.
	plugin := *b.plugin
	gengo.GenerateFile(&plugin, plugin.FilesByPath[name])
	response := plugin.Response()
	if response.Error != nil {
		return nil, errors.New(response.GetError())
	}
	files := map[string][]byte{}
	for _, file := range response.File {
		files[path.Base(file.GetName())] = []byte(file.GetContent())
	}
	return files, nil
}

// Capabilities returns a plugin's response that states which features and
// editions of the language a [Binding] supports.
func Capabilities() *pluginpb.CodeGeneratorResponse {
	return &pluginpb.CodeGeneratorResponse{
		SupportedFeatures: proto.Uint64(gengo.SupportedFeatures),
		MinimumEdition:    proto.Int32(int32(gengo.SupportedEditionsMinimum)),
		MaximumEdition:    proto.Int32(int32(gengo.SupportedEditionsMaximum)),
	}
}
