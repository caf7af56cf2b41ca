package main

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"

	"github.com/nats-io/nats.go"
	vtgrpc "github.com/planetscale/vtprotobuf/codec/grpc"
	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/bench/codec/native"
	"github.com/rpcgen/rpcgen/bench/codec/pb"
	"github.com/rpcgen/rpcgen/bench/codec/values"
	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Shop echoes messages that are not bytes. Each carries the number that a slot's request begins with.
//
//rpcgen:service
type Shop interface {
	Number(ctx context.Context, n uint64) (uint64, error)
	Order(ctx context.Context, order native.Order) (native.Order, error)
	Proto(ctx context.Context, order *pb.Order) (*pb.Order, error)
}

type shop struct{}

func (shop) Number(_ context.Context, n uint64) (uint64, error)            { return n, nil }
func (shop) Order(_ context.Context, o native.Order) (native.Order, error) { return o, nil }
func (shop) Proto(_ context.Context, o *pb.Order) (*pb.Order, error)       { return o, nil }

var errWrongReply = errors.New("a reply differs from its request")

func numberOf(request []byte) uint64 { return binary.BigEndian.Uint64(request) }

func serveShop(j rig.Job) string {
	return echo.Serve(j, func(node *rpc.Node, mode rpc.Mode) { RegisterShop(node, shop{}, mode) })
}

func driveNumbers(j rig.Job, slots []rig.Slot) {
	node, peer := connectNode(j)
	stub := NewShopAsync(peer)
	for i := range slots {
		var (
			s    = &slots[i]
			done func(uint64, error)
		)
		send := func() { stub.Number(context.Background(), numberOf(s.Request), done) }
		done = func(n uint64, err error) {
			if err == nil && n != numberOf(s.Request) {
				err = errWrongReply
			}
			s.Finish(s.Request, err)
			send()
		}
		node.Go(func(context.Context) { send() })
	}
}

// sampleOrder has as many lines as bring it near the workload's size.
func sampleOrder(j rig.Job) native.Order {
	const withoutLines, line = 280, 53
	return values.Order(rand.New(rand.NewPCG(1, 2)), max(j.Load.Bytes-withoutLines, 0)/line)
}

func dialOrders(j rig.Job) rig.EchoFunc {
	_, peer := connectNode(j)
	stub, sample := NewShopClient(peer), sampleOrder(j)
	return func(ctx context.Context, request []byte) ([]byte, error) {
		order := sample
		order.ID = numberOf(request)
		reply, err := stub.Order(ctx, order)
		if err == nil && (reply.ID != order.ID || len(reply.Lines) != len(order.Lines)) {
			err = errWrongReply
		}
		return request, err
	}
}

// withProtoOrders has call send the sample as a protobuf message.
func withProtoOrders(j rig.Job, call func(context.Context, *pb.Order) (*pb.Order, error)) rig.EchoFunc {
	var s pb.Order
	rig.Check(s.UnmarshalVT(rig.Must(native.OrderCodec().Marshal(sampleOrder(j)))))
	return func(ctx context.Context, request []byte) ([]byte, error) {
		order := &pb.Order{
			Id: numberOf(request), Customer: s.Customer, Shipping: s.Shipping, Billing: s.Billing,
			Lines: s.Lines, Coupons: s.Coupons, Labels: s.Labels, Signature: s.Signature,
		}
		reply, err := call(ctx, order)
		if err == nil && (reply.Id != order.Id || len(reply.Lines) != len(order.Lines)) {
			err = errWrongReply
		}
		return request, err
	}
}

func dialProtoOrders(j rig.Job) rig.EchoFunc {
	_, peer := connectNode(j)
	return withProtoOrders(j, NewShopClient(peer).Proto)
}

func serveGRPCOrders(j rig.Job) string {
	return echo.StartGRPC(j, j.Entry.Has(rig.Tuned), echo.UnaryService(shop{}.Proto), grpc.ForceServerCodec(vtgrpc.Codec{}))
}

func dialGRPCOrders(j rig.Job) rig.EchoFunc {
	conn, codec := echo.ConnectGRPC(j, j.Entry.Has(rig.Tuned)), grpc.ForceCodec(vtgrpc.Codec{})
	return withProtoOrders(j, func(ctx context.Context, order *pb.Order) (*pb.Order, error) {
		reply := new(pb.Order)
		return reply, conn.Invoke(ctx, echo.UnaryPath, order, reply, codec)
	})
}

func serveNATSOrders(j rig.Job) string {
	return startNATS(j, func(m *nats.Msg) ([]byte, error) {
		var order pb.Order
		rig.Check(order.UnmarshalVT(m.Data))
		return order.MarshalVT()
	})
}

func dialNATSOrders(j rig.Job) rig.EchoFunc {
	call := dialNATS(j)
	return withProtoOrders(j, func(ctx context.Context, order *pb.Order) (*pb.Order, error) {
		reply := new(pb.Order)
		return reply, reply.UnmarshalVT(rig.Must(call(ctx, rig.Must(order.MarshalVT()))))
	})
}
