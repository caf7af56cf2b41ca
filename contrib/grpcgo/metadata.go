package grpcgo

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// The keys that grpc-go fills in by itself.
const (
	authorityKey   = ":authority"
	contentTypeKey = "content-type"
	userAgentKey   = "user-agent"

	contentType = "application/grpc"
)

// isReserved reports whether grpc-go drops the key from a program's metadata.
func isReserved(key string) bool {
	switch key {
	case contentTypeKey, userAgentKey, "grpc-message-type", "grpc-encoding", "grpc-message", "grpc-status", "grpc-timeout", "te":
		return true
	}
	return strings.HasPrefix(key, ":")
}

// validatePair refuses what gRPC could not carry, so that a program which passes here also works there.
func validatePair(key, value string) error {
	switch {
	case key == "":
		return status.Error(codes.Internal, "there is an empty key in the header")
	case key[0] != ':' && !isLegalKey(key):
		return status.Errorf(codes.Internal, "header key %q contains illegal characters not in [0-9a-z-_.]", key)
	case !strings.HasSuffix(key, "-bin") && isUnprintable(value):
		return status.Errorf(codes.Internal, "header key %q contains value with non-printable ASCII characters", key)
	}
	return nil
}

func isLegalKey(key string) bool {
	for _, c := range []byte(key) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '.' && c != '-' && c != '_' {
			return false
		}
	}
	return true
}

func isUnprintable(value string) bool {
	for _, c := range []byte(value) {
		if c < ' ' || c > '~' {
			return true
		}
	}
	return false
}

// withContentType completes the first metadata of a response, which grpc-go never leaves empty.
func withContentType(md metadata.MD, subtype string) metadata.MD {
	if md == nil {
		md = metadata.MD{}
	}
	md[contentTypeKey] = []string{contentTypeOf(subtype)}
	return md
}

func contentTypeOf(subtype string) string {
	if subtype == "" {
		return contentType
	}
	return contentType + "+" + subtype
}
