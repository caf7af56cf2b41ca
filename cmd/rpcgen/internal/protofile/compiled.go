package protofile

import (
	"fmt"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/pbgo"
	"github.com/rpcgen/rpcgen/internal/protofield"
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
	return protofield.Last(file.ProtoReflect().GetUnknown(), bufExtension, isImport).Bits != 0
}
