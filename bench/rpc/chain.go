package main

import (
	"context"
	"crypto/sha256"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// hashesInACall take some hundreds of microseconds.
const hashesInACall = 2000

// link returns a handler that computes, and then calls the server that was started before it, if any.
func link(j rig.Job, dial func(rig.Job) rig.EchoFunc) rig.EchoFunc {
	next := echo.Mirror
	if j.Addr != "" {
		next = dial(j)
	}
	return func(ctx context.Context, request []byte) ([]byte, error) {
		sum := sha256.Sum256(request)
		for range hashesInACall {
			sum = sha256.Sum256(sum[:])
		}
		return next(ctx, request)
	}
}

func serveChain(j rig.Job) string {
	return echo.Serve(j, func(node *rpc.Node, mode rpc.Mode) {
		handle := link(j, func(j rig.Job) rig.EchoFunc { return echo.NewEchoClient(node.Peer(j.Addr)).Echo })
		echo.RegisterEcho(node, echo.Func(handle), mode)
	})
}

func serveGRPCChain(j rig.Job) string {
	handle := link(j, echo.DialGRPC)
	return echo.StartGRPC(j, j.Entry.Has(rig.Tuned), echo.UnaryService(func(ctx context.Context, p *echo.Payload) (_ *echo.Payload, err error) {
		p.Value, err = handle(ctx, p.Value)
		return p, err
	}))
}

func serveNetRPCChain(j rig.Job) string { return startNetRPC(j, link(j, dialNetRPC)) }
