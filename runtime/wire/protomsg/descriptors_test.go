package protomsg_test

import (
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/runtime/protoimpl"
	"google.golang.org/protobuf/types/descriptorpb"
	_ "google.golang.org/protobuf/types/known/durationpb"
	_ "google.golang.org/protobuf/types/known/structpb"

	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)

// The file is linked as generated code links it, and its imports are linked under other paths than it has for them.
func init() {
	var file descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal([]byte(`
		name: "moved.proto" package: "moved" syntax: "proto3"
		dependency: "vendor/duration.proto"
		message_type { name: "Box"
			field { name: "wait" number: 1 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".google.protobuf.Duration" }
			nested_type { name: "Lid" field { name: "null" number: 1 label: LABEL_OPTIONAL type: TYPE_ENUM type_name: ".google.protobuf.NullValue" } }
		}`), &file); err != nil {
		panic(err)
	}
	raw, _ := proto.Marshal(&file) // it has no required fields
	protoimpl.DescBuilder{RawDescriptor: raw}.Build()
}

func TestDescriptorsFollowImportsThatAreLinkedUnderOtherPaths(t *testing.T) {
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(protomsg.Descriptors("moved.Box")(), &set); err != nil {
		t.Fatal(err)
	}
	// This fails if an import or a type is lacking.
	if files, err := protodesc.NewFiles(&set); err != nil || files.NumFiles() != 3 {
		t.Errorf("got %d files, and %v", files.NumFiles(), err)
	}
}
