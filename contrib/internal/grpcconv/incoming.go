package grpcconv

import (
	"context"

	"google.golang.org/grpc/metadata"
)

// IncomingMetadata returns that of a call on a server of grpc-go. It must not be changed.
// Its keys are in lower case, unless an interceptor has put in others.
func IncomingMetadata(ctx context.Context) metadata.MD {
	// FromIncomingContext makes a deep copy, which costs as much as the rest of a bridged call.
	if md, ok := ctx.Value(incomingKey).(metadata.MD); ok {
		return md
	}
	md, _ := metadata.FromIncomingContext(ctx)
	return md
}

// incomingKey is what grpc-go asks a context for.
var incomingKey = func() any {
	asked := &keyNoter{Context: context.Background()}
	metadata.FromIncomingContext(asked)
	return asked.key
}()

type keyNoter struct {
	context.Context
	key any
}

func (n *keyNoter) Value(key any) any {
	n.key = key
	return nil
}
