package pubsub_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestAStalledLoopDelaysNoGoroutine(t *testing.T) {
	for name, connect := range map[string]func(*bus, *rpc.Node) *pubsub.Client{
		"on the dispatcher's node": func(b *bus, _ *rpc.Node) *pubsub.Client { return must(b.Connect(b.Context(), "c")) },
		"through its own address":  func(b *bus, _ *rpc.Node) *pubsub.Client { return b.clientOn(b.hub, "c") },
		"on another node":          func(b *bus, other *rpc.Node) *pubsub.Client { return b.clientOn(other, "c") },
	} {
		t.Run(name, func(t *testing.T) {
			for _, semantics := range []pubsub.Semantics{{}, kept} {
				onBus(t, semantics, pubsub.Limits{}, func(b *bus) {
					stall, end := context.WithTimeout(b.Context(), time.Minute)
					defer end()
					other := b.network.Node("")
					for _, node := range []*rpc.Node{b.hub, other} {
						node.Go(func(context.Context) { <-stall.Done() })
					}
					synctest.Wait()

					began, c := time.Now(), connect(b, other)
					s := b.subscribe(c, pubsub.Pool(pubsub.FIFO, 3))
					check(counts.Publish(b.Context(), c, 1))
					b.publish(c, 2, 3)
					b.expect(s, "1 2 3")
					other.Peer(b.hub.Addr()).Disconnect()
					b.publish(c, 4)
					b.expect(s, "4")
					b.expectMembers("c")
					check(s.Unsubscribe(b.Context()))
					check(c.Close(b.Context()))
					if took := time.Since(began); took > time.Second {
						b.Errorf("the calls took %v", took)
					}
				})
			}
		})
	}
}
