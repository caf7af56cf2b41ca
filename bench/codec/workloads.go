package main

import (
	"fmt"
	"math/rand/v2"
	"reflect"

	"google.golang.org/protobuf/proto"

	"github.com/rpcgen/rpcgen/bench/codec/native"
	"github.com/rpcgen/rpcgen/bench/codec/pb"
	"github.com/rpcgen/rpcgen/bench/codec/values"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

var contenders = [...]string{"rpcgen", "protobuf-go", "vtprotobuf"}

// A workload is one value and one way of getting a buffer. Each of its
// functions encodes the value and decodes the result, for one contender.
type workload struct {
	name, buffer string
	size         int
	roundTrips   [len(contenders)]func()
}

func workloads() (all []workload) {
	r := rand.New(rand.NewPCG(1, 2))
	all = append(all, newWorkloads[pb.Record]("record", native.RecordCodec(), values.Record(r))...)
	all = append(all, newWorkloads[pb.Order]("order", native.OrderCodec(), values.Order(r, 10))...)
	all = append(all, newWorkloads[pb.Table]("rows", native.TableCodec(), values.Table(r))...)
	return append(all, newWorkloads[pb.Series]("arrays", native.SeriesCodec(), values.Series(r))...)
}

type vtMessage[M any] interface {
	*M
	proto.Message
	SizeVT() int
	MarshalVT() ([]byte, error)
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

func newWorkloads[M any, P vtMessage[M], T any](name string, codec wire.Codec[T], value T) []workload {
	// The value makes a trip through each library, so the schemas are the same.
	data := must(codec.Marshal(value))
	message := P(new(M))
	check(proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, message))
	for _, encoded := range [][]byte{must(proto.Marshal(message)), must(message.MarshalVT())} {
		if len(encoded) != len(data) || !reflect.DeepEqual(must(codec.Unmarshal(encoded)), value) {
			panic(fmt.Sprintf("the schemas of %s differ", name))
		}
	}

	buf := make([]byte, 2*len(data))
	return []workload{
		{name, "reused", len(data), [...]func(){
			func() { must(codec.Decode(must(codec.Append(buf[:0], value, wire.Options{})), wire.Options{})) },
			func() {
				check(proto.Unmarshal(must(proto.MarshalOptions{}.MarshalAppend(buf[:0], message)), P(new(M))))
			},
			func() {
				encoded := buf[:message.SizeVT()]
				must(message.MarshalToSizedBufferVT(encoded))
				check(P(new(M)).UnmarshalVT(encoded))
			},
		}},
		{name, "new", len(data), [...]func(){
			func() { must(codec.Unmarshal(must(codec.Marshal(value)))) },
			func() { check(proto.Unmarshal(must(proto.Marshal(message)), P(new(M)))) },
			func() { check(P(new(M)).UnmarshalVT(must(message.MarshalVT()))) },
		}},
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
