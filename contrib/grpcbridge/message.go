package grpcbridge

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/lazy"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A messageType makes the protobuf messages that grpc-go takes. They stay encoded, unless
// an interceptor is shown them and may assert their generated type.
type messageType struct {
	protoreflect.MessageType
	generated bool
}

func typeOf(d protoreflect.MessageDescriptor, of *desc.Service) messageType {
	if generated, err := protoregistry.GlobalTypes.FindMessageByName(d.FullName()); err == nil && of.Source == "" {
		return messageType{generated, true}
	}
	return messageType{dynamicpb.NewMessageType(d), false}
}

func (t messageType) empty(intercepted bool) proto.Message {
	if intercepted && t.generated {
		return t.New().Interface()
	}
	return lazy.New(t.MessageType, nil)
}

// response may keep encoded.
func (t messageType) response(encoded []byte, intercepted bool) (proto.Message, error) {
	if !intercepted || !t.generated {
		return lazy.New(t.MessageType, encoded), nil
	}
	m := t.New().Interface()
	if err := proto.Unmarshal(encoded, m); err != nil {
		return nil, status.Errorf(status.Internal, "cannot decode the response: %w", err)
	}
	return m, nil
}

// encodeRequest takes a message, which an interceptor may have replaced, or nil.
func encodeRequest(request any) (encoded []byte, err error) {
	switch m := request.(type) {
	case nil:
	case *lazy.Message:
		encoded, err = m.Bytes()
	case proto.Message:
		encoded, err = proto.Marshal(m)
	default:
		return nil, status.Errorf(status.Internal, "an interceptor has replaced the request with a %T, which is no protobuf message", request)
	}
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "the request is malformed: %w", err)
	}
	return encoded, nil
}
