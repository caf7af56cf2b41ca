package protofile

import (
	"fmt"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/pbgo"
)

// Descriptors returns the compiled .proto files in data, which is the content
// of path: Go code from protoc-gen-go, or else a descriptor set.
func Descriptors(path string, data []byte) ([]*descriptorpb.FileDescriptorProto, error) {
	if filepath.Ext(path) == ".go" {
		syntax, _ := parser.ParseFile(token.NewFileSet(), path, data, parser.SkipObjectResolution)
		if file := pbgo.Descriptor(syntax); file != nil {
			return []*descriptorpb.FileDescriptorProto{file}, nil
		}
		return nil, fmt.Errorf("%s is from gogo/protobuf or a protoc-gen-go before 1.20, whose descriptors rpcgen cannot use: generate from the .proto files instead", path)
	}
	var set descriptorpb.FileDescriptorSet
	unnamed := func(file *descriptorpb.FileDescriptorProto) bool { return file.GetName() == "" }
	if proto.Unmarshal(data, &set) != nil || len(set.File) == 0 || slices.ContainsFunc(set.File, unnamed) {
		return nil, fmt.Errorf("%s is not a binary descriptor set: write one with `protoc --include_imports -o FILE` or `buf build -o FILE.binpb`", path)
	}
	return set.File, nil
}

// MarkedAsImport reports whether buf put file in a descriptor set only because another imports it.
func MarkedAsImport(file *descriptorpb.FileDescriptorProto) bool {
	const bufExtension, isImport = 8042, 1
	extension, _ := protowire.ConsumeBytes(fieldValue(file.ProtoReflect().GetUnknown(), bufExtension))
	value, _ := protowire.ConsumeVarint(fieldValue(extension, isImport))
	return value != 0
}

// fieldValue returns what follows the tag of a field in an encoded message, or nil.
func fieldValue(message []byte, want protowire.Number) []byte {
	for {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == want {
			_, _, tag := protowire.ConsumeTag(message)
			return message[tag:size]
		}
		message = message[size:]
	}
}
