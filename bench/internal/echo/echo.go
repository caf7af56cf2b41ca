// Package echo holds the service that the benchmarks call, in rpcgen and in gRPC.
package echo

import (
	"context"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpchttp"
)

//go:generate go tool rpcgen .

// Echo is the service that the benchmark calls.
//
//rpcgen:service
type Echo interface {
	// Echo returns its argument.
	Echo(ctx context.Context, payload []byte) ([]byte, error)
}

// A Func is a handler.
type Func rig.EchoFunc

func (f Func) Echo(ctx context.Context, payload []byte) ([]byte, error) { return f(ctx, payload) }

// Mirror is the handler that does no work.
func Mirror(_ context.Context, payload []byte) ([]byte, error) { return payload, nil }

// NewNode returns a node with default options, but for those that the entry names.
func NewNode(j rig.Job, options ...rpc.NodeOption) *rpc.Node {
	if j.Entry.Has(rig.TCP) {
		options = append(options, rpc.OverTCP())
	}
	if j.Entry.Has(rig.QUIC) {
		options = append(options, rpc.OverQUIC())
	}
	if j.Entry.Has(rig.Telemetry) {
		options = append(options, instrumentNode())
	}
	if j.Entry.Has(rig.Inspect) {
		options = append(options, rpc.InspectIncoming(inspect))
	}
	node := rig.Must(rpc.NewNode(j.Key(), options...))
	if j.Entry.Has(rig.Debug) {
		rpchttp.Debug(node)
	}
	return node
}

func ServeRPCGen(j rig.Job) string {
	impl := Func(Mirror)
	if j.Entry.Has(rig.Metadata) {
		impl = checkTenant
	}
	return Serve(j, func(node *rpc.Node, mode rpc.Mode) { RegisterEcho(node, impl, mode) })
}

// Serve starts a node with the services that register adds, and returns its address.
func Serve(j rig.Job, register func(*rpc.Node, rpc.Mode)) string {
	node := NewNode(j)
	register(node, Mode(j))
	rig.Check(node.Listen(j.AnyPort()))
	return node.Addr()
}

func Mode(j rig.Job) rpc.Mode {
	if j.Entry.Has(rig.Parallel) {
		return rpc.Parallel
	}
	return rpc.OnLoop
}

// Start runs a caller: as a fiber of node if the entry says so, or else as a goroutine.
func Start(j rig.Job, node *rpc.Node, caller func(context.Context)) {
	if j.Entry.Has(rig.Fiber) {
		node.Go(caller)
	} else {
		go caller(context.Background())
	}
}
