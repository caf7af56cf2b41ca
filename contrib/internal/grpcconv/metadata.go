package grpcconv

import (
	"context"
	"strings"

	"google.golang.org/grpc/metadata"
)

// IncomingMetadata returns that of a call on a server of grpc-go. It must not be changed.
// Its keys are in lower case, unless an interceptor has put in others.
func IncomingMetadata(ctx context.Context) metadata.MD {
	// FromIncomingContext makes a deep copy, which costs as much as the rest of a bridged call.
	if md, ok := ctx.Value(IncomingKey).(metadata.MD); ok {
		return md
	}
	md, _ := metadata.FromIncomingContext(ctx)
	return md
}

// IncomingKey is that of a call's metadata in a context.
var IncomingKey = KeyOf(func(ctx context.Context) { metadata.FromIncomingContext(ctx) })

// KeyOf returns the key that read looks up.
func KeyOf(read func(context.Context)) any {
	p := &keyProbe{Context: context.Background()}
	read(p)
	return p.key
}

type keyProbe struct {
	context.Context
	key any
}

func (p *keyProbe) Value(key any) any {
	p.key = key
	return nil
}

// Unfit says why gRPC cannot carry a pair of metadata unchanged, or returns "".
func Unfit(key, value string, reserved func(key string) bool) (why string) {
	switch {
	case key == "" || strings.Trim(key, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "":
		return "a key has only letters, digits and - _ ."
	case reserved(key):
		return "the key is reserved"
	case strings.HasSuffix(key, "-bin"):
	case strings.ContainsFunc(value, Unprintable) || strings.TrimSpace(value) != value:
		return "unless a key ends in -bin, its values are printable ASCII with no space at either end"
	}
	return ""
}

// Unprintable reports whether a header cannot hold r as it is.
func Unprintable(r rune) bool { return r < ' ' || r > '~' }
