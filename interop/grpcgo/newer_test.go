package grpcgo

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/interop"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/contrib/grpcgo"
)

// The tests in this file are of what the oldest grpc-go lacks.

type countingCodec struct {
	encoding.CodecV2
	uses *atomic.Int32
}

func (c countingCodec) Marshal(v any) (mem.BufferSlice, error) {
	c.uses.Add(1)
	return c.CodecV2.Marshal(v)
}

func (c countingCodec) Unmarshal(data mem.BufferSlice, v any) error {
	c.uses.Add(1)
	return c.CodecV2.Unmarshal(data, v)
}

func TestCodecsOfTheSecondGeneration(t *testing.T) {
	codec := countingCodec{encoding.GetCodecV2("proto"), new(atomic.Int32)}
	conn := grpcgo.NewConn(newCluster(t).serve(interop.NewTestServer(), grpc.ForceServerCodecV2(codec)), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec)))
	if interop.DoLargeUnaryCall(t.Context(), pb.NewTestServiceClient(conn)); codec.uses.Load() != 4 {
		t.Errorf("the codec was used %d times", codec.uses.Load())
	}
	if err := conn.Invoke(t.Context(), pb.TestService_EmptyCall_FullMethodName, "text", new(pb.Empty)); status.Code(err) != codes.Internal {
		t.Errorf("encoding a string gave %v", err)
	}
}

func TestACallsOwnAuthority(t *testing.T) {
	server := newCluster(t).serve(&hooked{hook: func(ctx context.Context) error {
		if authority := metadata.ValueFromIncomingContext(ctx, ":authority"); strings.Join(authority, " ") != "store.example" {
			return status.Errorf(codes.NotFound, "no host %q", authority)
		}
		return nil
	}})
	wantBoth(t, grpcgo.NewConn(server, grpc.WithAuthority("other.example")), codes.OK, grpc.CallAuthority("store.example"))
}
