package grpcbridge

import (
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rpcgen/rpcgen/contrib/internal/grpcconv"
)

// Details returns the details of the gRPC status behind err, such as a
// google.rpc.RetryInfo. They stay with an error that handlers pass on.
func Details(err error) []*anypb.Any { return grpcconv.Details(err) }
