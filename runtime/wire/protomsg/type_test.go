package protomsg_test

import (
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/rpcgen/rpcgen/runtime/wire"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)

func TestATypeTakesOnlyItsOwnMessages(t *testing.T) {
	sent := &durationpb.Duration{Seconds: 3}
	durations := protomsg.TypeOf(sent)
	encoded, err := durations.Append(nil, sent, wire.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, into := range []*durationpb.Duration{{}, {Nanos: 5}} {
		if err := durations.Decode(encoded, into, wire.Options{}); err != nil || !proto.Equal(into, sent) {
			t.Errorf("got %v, %v", into, err)
		}
	}
	for _, other := range []proto.Message{nil, new(timestamppb.Timestamp), dynamicpb.NewMessage(sent.ProtoReflect().Descriptor())} {
		if _, err := durations.Append(nil, other, wire.Options{}); err == nil || durations.Decode(encoded, other, wire.Options{}) == nil {
			t.Errorf("a %T was taken", other)
		}
	}
	if durations.Decode(encoded, (*durationpb.Duration)(nil), wire.Options{}) == nil || (protomsg.Type{}).Has(sent) {
		t.Error("nothing was taken for something")
	}
}
