// grpc-go's registry has no lock, and the race detector cannot see that earlier tests' handlers have ended.

//go:build !race

package grpcgo_test

import (
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
)

func TestAReplacedDefaultCodec(t *testing.T) {
	own := encoding.GetCodecV2("proto")
	encoding.RegisterCodecV2(textCodec{own, "proto"})
	t.Cleanup(func() { encoding.RegisterCodecV2(own) })
	compareText(t, grpc.EmptyServerOption{}, grpc.EmptyCallOption{})
}
