package grpcbridge

import (
	"errors"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rpcgen/rpcgen/contrib/internal/grpcconv"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Details returns the details of the gRPC status behind err, such as a
// google.rpc.RetryInfo. They stay with an error that handlers pass on.
func Details(err error) []*anypb.Any { return grpcconv.Details(err) }

// fromStatus is fromConnect with the details.
func fromStatus(err error) error {
	e, ok := errors.AsType[*connect.Error](err)
	if !ok || len(e.Details()) == 0 {
		return fromConnect(err)
	}
	var details []status.Any
	for _, d := range e.Details() {
		details = append(details, status.Any{TypeURL: status.TypeHost + d.Type(), Value: d.Bytes()})
	}
	return status.Errorf(status.Code(e.Code()), "%s%w", e.Message(), status.Detailed(details))
}
