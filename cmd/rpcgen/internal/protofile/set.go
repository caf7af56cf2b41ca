package protofile

import (
	"cmp"
	"fmt"
	"go/token"
	"regexp"
	"strings"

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
	places   places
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
// directive when protoc-gen-go copies it to a Go file. It also replaces what Go
// allows in no comment, which protoc passes on.
func defuseComments(file *descriptorpb.FileDescriptorProto) {
	defuse := func(comment *string) {
		if comment != nil {
			text := strings.Map(func(r rune) rune {
				if r == 0 || r == '\ufeff' {
					return -1
				}
				return r // U+FFFD for a byte that is not UTF-8
			}, *comment)
			*comment = goDirective.ReplaceAllString(text, " $1")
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

// A place is where a file was read from.
type place struct {
	path     string
	compiled bool // path is a descriptor set or Go code
}

type places map[string]place // by name

// label returns what messages call the named file.
func (p places) label(name string) string {
	at := p[name]
	if at.compiled {
		return at.path + "(" + name + ")"
	}
	return cmp.Or(at.path, name)
}

// Path returns where the named file was read from, or else its name.
func (s *Set) Path(name string) string { return cmp.Or(s.places[name].path, name) }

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
	return s.position(d.ParentFile(), at)
}

// ImportPosition returns the place of a file's import statement with the given index.
func (s *Set) ImportPosition(file protoreflect.FileDescriptor, index int) token.Position {
	const dependencyField = 3
	return s.position(file, file.SourceLocations().ByPath(protoreflect.SourcePath{dependencyField, int32(index)}))
}

func (s *Set) position(file protoreflect.FileDescriptor, at protoreflect.SourceLocation) token.Position {
	pos := token.Position{Filename: s.places.label(file.Path())}
	if file.SourceLocations().Len() > 0 {
		pos.Line, pos.Column = at.StartLine+1, at.StartColumn+1
	}
	return pos
}
