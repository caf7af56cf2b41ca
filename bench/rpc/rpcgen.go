package main

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func newNode(j job, options ...rpc.NodeOption) *rpc.Node {
	if j.Entry.has(tcp) {
		options = []rpc.NodeOption{rpc.OverTCP()}
	}
	return must(rpc.NewNode(j.key(), options...))
}

func serveRPCGen(j job) string {
	mode := rpc.OnLoop
	if j.Entry.has(parallel) {
		mode = rpc.Parallel
	}
	// Otherwise a slow handshake could have the client fall back to TCP unnoticed.
	node := newNode(j, rpc.OverQUIC())
	RegisterEcho(node, echoService{}, mode)
	check(node.Listen(anyLocalPort))
	return node.Addr()
}

// connectNode makes one call, so that the warm-up starts with a connection.
func connectNode(j job) (*rpc.Node, *rpc.Peer) {
	node := newNode(j)
	peer := node.Peer(j.Addr)
	must(NewEchoClient(peer).Echo(context.Background(), nil))
	return node, peer
}

func dialRPCGen(j job) echoFunc {
	_, peer := connectNode(j)
	return NewEchoClient(peer).Echo
}

func driveFibers(j job, slots []slot) {
	node, peer := connectNode(j)
	for i := range slots {
		node.Go(func(context.Context) { slots[i].repeat(j.Entry.contexts(), NewEchoClient(peer).Echo) })
	}
}

func driveAsync(j job, slots []slot) {
	node, peer := connectNode(j)
	stub, newContext := NewEchoAsync(peer), j.Entry.contexts()
	for i := range slots {
		var (
			s      = &slots[i]
			cancel context.CancelFunc
			done   func([]byte, error)
		)
		send := func() {
			var ctx context.Context
			ctx, cancel = newContext()
			stub.Echo(ctx, s.request, done)
		}
		done = func(reply []byte, err error) {
			cancel()
			s.finish(reply, err)
			send()
		}
		node.Go(func(context.Context) { send() })
	}
}

func driveFutures(j job, slots []slot) {
	node, peer := connectNode(j)
	stub, newContext := NewEchoFuture(peer), j.Entry.contexts()
	type pending struct {
		future *rpc.Future[[]byte]
		cancel context.CancelFunc
	}
	send := func(s *slot) pending {
		ctx, cancel := newContext()
		return pending{stub.Echo(ctx, s.request), cancel}
	}
	node.Go(func(ctx context.Context) {
		calls := make([]pending, len(slots))
		for i := range slots {
			calls[i] = send(&slots[i])
		}
		for {
			for i, call := range calls {
				slots[i].finish(call.future.Await(ctx))
				call.cancel()
				calls[i] = send(&slots[i])
			}
		}
	})
}
