package gosource

import (
	"go/types"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/pbgo"
	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// isProtoStruct reports whether a protobuf compiler generated t.
func isProtoStruct(t types.Type) bool {
	s, ok := t.Underlying().(*types.Struct)
	return ok && s.NumFields() > 0 && ownMethod(t, "ProtoReflect") != nil &&
		isNamed(s.Field(0).Type(), "google.golang.org/protobuf/internal/impl", "MessageState")
}

// protoMessage returns the encoding of *t if t is a protobuf message, and otherwise nil.
func (b *builder) protoMessage(t types.Type) *idl.Type {
	if !isProtoStruct(t) {
		return nil
	}
	obj := types.Unalias(t).(*types.Named).Obj()
	m := &idl.ProtoMessage{Struct: b.spell(t)}
	m.FullName = schema.Identifier(obj.Pkg().Name()) + "." + schema.Identifier(obj.Name())
	for _, f := range b.sourceOf(obj).files {
		if !f.declares[obj.Name()].IsValid() {
			continue
		}
		descriptor := f.descriptor()
		messages := pbgo.Messages(descriptor)
		// The Go name is the nested names joined by underscores, apart from changes of case.
		for _, normal := range []func(string) string{strings.ToLower, schema.Fold} {
			i := slices.IndexFunc(messages, func(m pbgo.Message) bool { return normal(strings.ReplaceAll(m.Name, ".", "_")) == normal(obj.Name()) })
			if i >= 0 {
				m.FullName, m.File = strings.TrimPrefix(descriptor.GetPackage()+"."+messages[i].Name, "."), descriptor.GetName()
				break
			}
		}
	}
	return &idl.Type{Kind: idl.Proto, Proto: m}
}

// descriptor returns the .proto file that f embeds, or nil.
func (f *file) descriptor() *descriptorpb.FileDescriptorProto {
	if f.embeddedDescriptor == nil {
		f.embeddedDescriptor = pbgo.Descriptor(f.syntax)
	}
	return f.embeddedDescriptor
}
