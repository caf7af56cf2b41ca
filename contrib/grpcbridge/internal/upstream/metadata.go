package upstream

import (
	"context"
	"maps"
	"slices"
	"strings"

	grpcmetadata "google.golang.org/grpc/metadata"

	"github.com/rpcgen/rpcgen/contrib/internal/grpcconv"
	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/status"
)

// parametersKey is the header for the parameters that a Go method has beside its request stream.
const parametersKey = "rpcgen-request-bin"

var httpKeys = []string{
	"connection", "content-encoding", "content-length", "content-type", "date", "expect", "host",
	"keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
}

func reserved(key string) bool {
	return strings.HasPrefix(key, "grpc-") || key == parametersKey || slices.Contains(httpKeys, key)
}

// withMetadata gives ctx a call's metadata, unless gRPC cannot carry that unchanged. It
// hides any that grpc-go's functions have put there, which a node would not be sent either.
func withMetadata(ctx context.Context, encoded []byte) (context.Context, error) {
	if len(encoded) == 0 {
		if _, has := grpcmetadata.FromOutgoingContext(ctx); !has {
			return ctx, nil
		}
	}
	md := metadata.Decode(encoded)
	for key, values := range md {
		for _, value := range values {
			if why := grpcconv.Unfit(key, value, reserved); why != "" {
				return nil, status.Refusal(status.InvalidArgument, "gRPC cannot carry the metadata %.100q: %s", key, why)
			}
		}
	}
	return grpcmetadata.NewOutgoingContext(ctx, md), nil
}

// appendMetadata adds a response's header or trailer to b, up to limit bytes in all.
func appendMetadata(b []byte, md grpcmetadata.MD, limit int) ([]byte, error) {
	for _, key := range slices.Sorted(maps.Keys(md)) {
		if !reserved(key) {
			for _, value := range md[key] {
				b = metadata.Append(b, key, value)
			}
		}
	}
	if len(b) > limit {
		return nil, status.OverLimit("the response's metadata", len(b), limit, "receiver")
	}
	return b, nil
}
