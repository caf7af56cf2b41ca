package upstream

import (
	"context"
	"maps"
	"slices"
	"strings"

	grpcmetadata "google.golang.org/grpc/metadata"

	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/status"
)

// ParametersKey is the header for the parameters that a Go method has beside its request stream.
const ParametersKey = "rpcgen-request-bin"

var httpKeys = []string{
	"connection", "content-encoding", "content-length", "content-type", "date", "expect", "host",
	"keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
}

func reserved(key string) bool {
	return strings.HasPrefix(key, "grpc-") || key == ParametersKey || slices.Contains(httpKeys, key)
}

// withMetadata adds a call's metadata to ctx, unless gRPC cannot carry that unchanged.
func withMetadata(ctx context.Context, encoded []byte) (_ context.Context, err error) {
	if len(encoded) == 0 {
		return ctx, nil
	}
	pairs := make([]string, 0, 8)
	metadata.Each(encoded, func(k, v []byte) {
		key, value := string(k), string(v)
		if why := unfit(key, value); why != "" && err == nil {
			err = status.Refusal(status.InvalidArgument, "gRPC cannot carry the metadata %.100q: %s", key, why)
		}
		pairs = append(pairs, key, value)
	})
	return grpcmetadata.AppendToOutgoingContext(ctx, pairs...), err
}

func unfit(key, value string) (why string) {
	switch {
	case key == "" || strings.Trim(key, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "":
		return "a key has only letters, digits and - _ ."
	case reserved(key):
		return "the key is reserved"
	case strings.HasSuffix(key, "-bin"):
	case strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) || strings.TrimSpace(value) != value:
		return "unless a key ends in -bin, its values are printable ASCII with no space at either end"
	}
	return ""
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
