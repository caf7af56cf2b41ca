package protomsg

import (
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
	for i := range file.Imports().Len() {
		s.add(file.Imports().Get(i).FileDescriptor)
	}
	s.files = append(s.files, protodesc.ToFileDescriptorProto(file))
}
