// Package pbgo reads the Go files that protoc-gen-go writes.
package pbgo

import (
	"go/ast"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Descriptor returns the .proto file that a Go file embeds, or nil.
func Descriptor(syntax *ast.File) *descriptorpb.FileDescriptorProto {
	for node := range ast.Preorder(syntax) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || len(spec.Values) != 1 || !strings.HasSuffix(spec.Names[0].Name, "_rawDesc") {
			continue
		}
		file := &descriptorpb.FileDescriptorProto{}
		if proto.Unmarshal(literalBytes(spec.Values[0]), file) == nil {
			return file
		}
	}
	return nil
}

// literalBytes evaluates a sum of strings or, from older generators, a list of bytes.
func literalBytes(expr ast.Expr) []byte {
	var raw []byte
	for node := range ast.Preorder(expr) {
		if literal, ok := node.(*ast.BasicLit); ok {
			if text, err := strconv.Unquote(literal.Value); err == nil {
				raw = append(raw, text...)
			} else if b, err := strconv.ParseUint(literal.Value, 0, 8); err == nil {
				raw = append(raw, byte(b))
			}
		}
	}
	return raw
}

// A Message is a message of a .proto file, with its name inside the file's package, such as "Order.Line".
type Message struct {
	Name string
	*descriptorpb.DescriptorProto
}

// Messages lists the messages of file, which may be nil, each before those nested in it.
func Messages(file *descriptorpb.FileDescriptorProto) []Message {
	return appendMessages(nil, "", file.GetMessageType())
}

func appendMessages(all []Message, scope string, messages []*descriptorpb.DescriptorProto) []Message {
	for _, m := range messages {
		name := scope + m.GetName()
		all = appendMessages(append(all, Message{name, m}), name+".", m.GetNestedType())
	}
	return all
}
