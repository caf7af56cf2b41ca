package grpcbridge

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/status"
)

// grpc-go's own codec takes only protobuf messages. Where nobody looks inside one, its type here is nil,
// and it is an Empty with the whole encoding as unknown fields, which costs a copy and no decoding.

// messageType returns the generated type if there is one, so that interceptors can assert it.
func messageType(d protoreflect.MessageDescriptor, of *desc.Service) protoreflect.MessageType {
	if generated, err := protoregistry.GlobalTypes.FindMessageByName(d.FullName()); err == nil && of.Source == "" {
		return generated
	}
	return dynamicpb.NewMessageType(d)
}

func newMessage(t protoreflect.MessageType) proto.Message {
	if t == nil {
		return new(emptypb.Empty)
	}
	return t.New().Interface()
}

// marshalMessage takes a request, which an interceptor may have replaced, or nil.
func marshalMessage(request any) ([]byte, error) {
	switch m := request.(type) {
	case nil:
		return nil, nil
	case *emptypb.Empty:
		return m.ProtoReflect().GetUnknown(), nil
	case proto.Message:
		encoded, err := proto.Marshal(m)
		if err != nil {
			return nil, status.Errorf(status.InvalidArgument, "cannot encode the request: %w", err)
		}
		return encoded, nil
	}
	return nil, status.Errorf(status.Internal, "an interceptor has replaced the request with a %T, which is no protobuf message", request)
}

// unmarshalMessage takes a response, and keeps its bytes if t is nil.
func unmarshalMessage(t protoreflect.MessageType, response []byte) (proto.Message, error) {
	m := newMessage(t)
	if t == nil {
		m.ProtoReflect().SetUnknown(response)
	} else if err := proto.Unmarshal(response, m); err != nil {
		return nil, status.Errorf(status.Internal, "cannot decode the response: %w", err)
	}
	return m, nil
}
