package main

import (
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/rpcgen/rpcgen/bench/codec/native"
	"github.com/rpcgen/rpcgen/bench/codec/pb"
	"github.com/rpcgen/rpcgen/bench/codec/values"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)

// Only this module has messages that vtprotobuf really generated.
func TestDecodingAgreesWithVTProtobuf(t *testing.T) {
	for _, lines := range []int{0, 1, 10, 1000} {
		order := values.Order(rand.New(rand.NewPCG(1, 2)), lines)
		order.Shipping.City = "not UTF-8: \xff"
		data, want := rig.Must(native.OrderCodec().Marshal(order)), new(pb.Order)
		rig.Check(want.UnmarshalVT(data))
		if got, err := protomsg.Codec[pb.Order]().Unmarshal(data); err != nil || !proto.Equal(got, want) {
			t.Errorf("an order of %d lines changed (error: %v)", lines, err)
		}
	}
}
