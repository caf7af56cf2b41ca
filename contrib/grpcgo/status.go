package grpcgo

import (
	"io"

	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/contrib/internal/grpcconv"
	rpcstatus "github.com/rpcgen/rpcgen/internal/status"
)

// toStatus returns one of rpcgen's errors, or a context's, as grpc-go would have made it.
func toStatus(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // only io.EOF itself is a clean end
		return err
	}
	return grpcconv.Status(err).Err()
}

// withCode gives any other error the status that grpc-go would. It still wraps that error, whose marks rpcgen's stubs can read.
func withCode(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	return rpcstatus.Errorf(rpcstatus.CodeOf(err), "%w", err)
}
