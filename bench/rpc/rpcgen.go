package main

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/rpc"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// connectNode lets the warm-up start with a connection.
func connectNode(j rig.Job) (*rpc.Node, *rpc.Peer) {
	node := echo.NewNode(j)
	peer := node.Peer(j.Addr)
	rig.Check(peer.Connect(context.Background()))
	return node, peer
}

func driveGoroutines(j rig.Job, slots []rig.Slot) {
	// A node has one connection to a peer, so each connection takes a node.
	stubs := rig.Connect(j, func() *echo.EchoClient {
		_, peer := connectNode(j)
		stub := echo.NewEchoClient(peer)
		// A first call, as the other contenders have.
		ctx, cancel := echo.Contexts(j)()
		defer cancel()
		rig.Must(stub.Echo(ctx, slots[0].Request))
		return stub
	})
	for i := range slots {
		go slots[i].Repeat(echo.Contexts(j), stubs[i%len(stubs)].Echo)
	}
}

func driveFibers(j rig.Job, slots []rig.Slot) {
	node, peer := connectNode(j)
	for i := range slots {
		node.Go(func(context.Context) { slots[i].Repeat(echo.Contexts(j), echo.NewEchoClient(peer).Echo) })
	}
}

func driveAsync(j rig.Job, slots []rig.Slot) {
	node, peer := connectNode(j)
	cycleCallbacks(j, node, peer, slots)
}

// cycleCallbacks has each slot's callback call again.
func cycleCallbacks(j rig.Job, node *rpc.Node, peer *rpc.Peer, slots []rig.Slot) {
	stub, newContext := echo.NewEchoAsync(peer), echo.Contexts(j)
	for i := range slots {
		var (
			s      = &slots[i]
			cancel context.CancelFunc
			done   func([]byte, error)
		)
		send := func() {
			var ctx context.Context
			ctx, cancel = newContext()
			stub.Echo(ctx, s.Request, done)
		}
		done = func(reply []byte, err error) {
			cancel()
			s.Finish(reply, err)
			send()
		}
		node.Go(func(context.Context) { send() })
	}
}

// driveAsyncFromGoroutine has the callbacks hand their slots back to one goroutine.
func driveAsyncFromGoroutine(j rig.Job, slots []rig.Slot) {
	_, peer := connectNode(j)
	stub, free := echo.NewEchoAsync(peer), make(chan int, len(slots))
	callbacks := make([]func([]byte, error), len(slots))
	for i := range slots {
		callbacks[i] = func(reply []byte, err error) {
			slots[i].Finish(reply, err)
			free <- i
		}
		free <- i
	}
	go func() {
		for i := range free {
			stub.Echo(context.Background(), slots[i].Request, callbacks[i])
		}
	}()
}

func driveFutures(j rig.Job, slots []rig.Slot) {
	node, peer := connectNode(j)
	node.Go(cycleFutures(j, peer, slots))
}

func driveFuturesFromGoroutine(j rig.Job, slots []rig.Slot) {
	_, peer := connectNode(j)
	go cycleFutures(j, peer, slots)(context.Background())
}

// cycleFutures returns a caller that awaits each slot's future in turn, and calls again.
func cycleFutures(j rig.Job, peer *rpc.Peer, slots []rig.Slot) func(context.Context) {
	stub, newContext := echo.NewEchoFuture(peer), echo.Contexts(j)
	type pending struct {
		future *rpc.Future[[]byte]
		cancel context.CancelFunc
	}
	send := func(s *rig.Slot) pending {
		ctx, cancel := newContext()
		return pending{stub.Echo(ctx, s.Request), cancel}
	}
	return func(ctx context.Context) {
		calls := make([]pending, len(slots))
		for i := range slots {
			calls[i] = send(&slots[i])
		}
		for {
			for i, call := range calls {
				slots[i].Finish(call.future.Await(ctx))
				call.cancel()
				calls[i] = send(&slots[i])
			}
		}
	}
}
