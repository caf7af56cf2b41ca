package echo

import (
	"context"
	"errors"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// look is the least that an inspector does with a message.
func look(message any) error {
	if message == nil {
		return errors.New("an inspector was shown no message")
	}
	return nil
}

func inspect(context.Context, rpc.CallInfo) rpc.Inspection {
	return rpc.Inspection{Request: look, Response: look}
}

func inspectGRPC(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if err := look(request); err != nil {
		return nil, err
	}
	response, err := next(ctx, request)
	if err != nil {
		return nil, err
	}
	return response, look(response)
}
