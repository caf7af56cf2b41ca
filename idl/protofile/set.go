package protofile

import (
	"fmt"
	"go/token"
	"regexp"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// A Set is some .proto files together with everything that they import.
type Set struct {
	// Files lists each file after its imports.
	Files []protoreflect.FileDescriptor

	protos   []*descriptorpb.FileDescriptorProto
	registry protoregistry.Files
	paths    map[string]string
}

// NewSet links files, which must list each file after its imports. It keeps and may change them.
func NewSet(files []*descriptorpb.FileDescriptorProto) (*Set, error) {
	s := &Set{protos: files}
	for _, file := range files {
		defuseComments(file)
		linked, err := protodesc.NewFile(file, &s.registry)
		if err == nil {
			err = s.registry.RegisterFile(linked)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.GetName(), err)
		}
		s.Files = append(s.Files, linked)
	}
	return s, nil
}

var goDirective = regexp.MustCompile(`(?m)^(go:|rpcgen:|line )`)

// defuseComments keeps a comment such as "//go:generate ..." from becoming a
// directive when protoc-gen-go copies it to a Go file.
func defuseComments(file *descriptorpb.FileDescriptorProto) {
	defuse := func(comment *string) {
		if comment != nil {
			*comment = goDirective.ReplaceAllString(*comment, " $1")
		}
	}
	for _, location := range file.GetSourceCodeInfo().GetLocation() {
		defuse(location.LeadingComments)
		defuse(location.TrailingComments)
		for i := range location.LeadingDetachedComments {
			defuse(&location.LeadingDetachedComments[i])
		}
	}
}

// Path returns where the named file was read from, or else its name.
func (s *Set) Path(name string) string {
	if path, ok := s.paths[name]; ok {
		return path
	}
	return name
}

// Position returns where d is declared. For a file it is the place of its
// go_package option, or of its package statement if it has none.
func (s *Set) Position(d protoreflect.Descriptor) token.Position {
	const packageField, optionsField, goPackageField = 2, 8, 11
	locations := d.ParentFile().SourceLocations()
	at := locations.ByDescriptor(d)
	if _, isFile := d.(protoreflect.FileDescriptor); isFile {
		if at = locations.ByPath(protoreflect.SourcePath{optionsField, goPackageField}); at.Path == nil {
			at = locations.ByPath(protoreflect.SourcePath{packageField})
		}
	}
	return token.Position{Filename: s.Path(d.ParentFile().Path()), Line: at.StartLine + 1, Column: at.StartColumn + 1}
}
