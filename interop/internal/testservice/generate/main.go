// Command generate writes the stubs of gRPC's test services under the current
// folder. It plays protoc to rpcgen's plugin, with the descriptors that grpc-go links.
package main

import (
	"bytes"
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"

	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

func main() {
	if err := generate("."); err != nil {
		log.Fatal(err)
	}
}

func generate(root string) error {
	request := &pluginpb.CodeGeneratorRequest{FileToGenerate: []string{testpb.File_grpc_testing_test_proto.Path()}}
	for _, file := range []protoreflect.FileDescriptor{
		testpb.File_grpc_testing_empty_proto, testpb.File_grpc_testing_messages_proto, testpb.File_grpc_testing_test_proto,
	} {
		described := protodesc.ToFileDescriptorProto(file)
		described.Options = &descriptorpb.FileOptions{GoPackage: new("google.golang.org/grpc/interop/grpc_testing")}
		request.ProtoFile = append(request.ProtoFile, described)
	}
	input, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	plugin := exec.CommandContext(context.Background(), "go", "tool", "rpcgen")
	plugin.Stdin, plugin.Stderr = bytes.NewReader(input), os.Stderr
	output, err := plugin.Output()
	if err != nil {
		return err
	}
	var response pluginpb.CodeGeneratorResponse
	if err := proto.Unmarshal(output, &response); err != nil {
		return err
	}
	if response.Error != nil {
		return errors.New(response.GetError())
	}
	for _, file := range response.File {
		folder := filepath.Join(root, path.Base(path.Dir(file.GetName())))
		if err := os.MkdirAll(folder, 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, path.Base(file.GetName())), []byte(file.GetContent()), 0o600); err != nil {
			return err
		}
	}
	return nil
}
