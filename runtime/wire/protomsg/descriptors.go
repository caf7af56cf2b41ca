package protomsg

import (
	"path"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Descriptors returns a function that encodes a FileDescriptorSet: the linked
// files that declare the given full names, each after its imports. If those
// include Any, the function adds the files of the messages that it is given.
// A node's reflection then leaves out what its peer may not see.
func Descriptors(names ...string) func(inAny ...string) []byte {
	return func(inAny ...string) []byte {
		set := fileSet{seen: map[string]bool{}}
		set.declare(names)
		if set.seen["google/protobuf/any.proto"] {
			set.declare(inAny)
		}
		// Only a missing required field could fail, and that is allowed.
		data, _ := proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(&descriptorpb.FileDescriptorSet{File: set.files})
		return data
	}
}

type fileSet struct {
	seen  map[string]bool
	files []*descriptorpb.FileDescriptorProto
}

func (s *fileSet) declare(names []string) {
	for _, name := range names {
		if d, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name)); err == nil {
			s.add(d.ParentFile())
		}
	}
}

func (s *fileSet) add(file protoreflect.FileDescriptor) {
	if file.IsPlaceholder() || s.seen[file.Path()] {
		return
	}
	s.seen[file.Path()] = true
	described, lacking := protodesc.ToFileDescriptorProto(file), map[string]int{}
	for i := range file.Imports().Len() {
		imported := file.Imports().Get(i)
		if s.add(imported.FileDescriptor); imported.IsPlaceholder() {
			lacking[path.Base(imported.Path())] = i
		}
	}
	// An import may be linked under another path than this file has for it. Go's types still lead there.
	if len(lacking) > 0 {
		eachUsed(file, func(used protoreflect.FileDescriptor) {
			if used == nil || used == file || slices.Contains(described.Dependency, used.Path()) {
				return
			}
			s.add(used)
			if i, found := lacking[path.Base(used.Path())]; found {
				described.Dependency[i] = used.Path()
				delete(lacking, path.Base(used.Path()))
			} else {
				described.Dependency = append(described.Dependency, used.Path())
			}
		})
	}
	s.files = append(s.files, described)
}

// eachUsed visits the file of each type that d refers to. That of a type which is not linked is nil.
func eachUsed(d protoreflect.Descriptor, visit func(protoreflect.FileDescriptor)) {
	var used []protoreflect.Descriptor
	switch d := d.(type) {
	case protoreflect.FileDescriptor:
		eachUsedByAll(d.Messages(), visit)
		eachUsedByAll(d.Extensions(), visit)
		eachUsedByAll(d.Services(), visit)
	case protoreflect.MessageDescriptor:
		eachUsedByAll(d.Fields(), visit)
		eachUsedByAll(d.Messages(), visit)
		eachUsedByAll(d.Extensions(), visit)
	case protoreflect.ServiceDescriptor:
		eachUsedByAll(d.Methods(), visit)
	case protoreflect.MethodDescriptor:
		used = append(used, d.Input(), d.Output())
	case protoreflect.FieldDescriptor:
		used = append(used, d.Message(), d.Enum(), d.ContainingMessage())
	}
	for _, t := range used {
		if t != nil {
			visit(t.ParentFile())
		}
	}
}

func eachUsedByAll[D protoreflect.Descriptor](list interface {
	Len() int
	Get(int) D
}, visit func(protoreflect.FileDescriptor)) {
	for i := range list.Len() {
		eachUsed(list.Get(i), visit)
	}
}
