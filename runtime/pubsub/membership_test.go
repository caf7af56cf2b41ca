package pubsub_test

import (
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestJoinByEitherAndLeaveByUnsubscribing(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		p, c := b.client("p"), b.client("s")
		b.expectMembers("")
		first, second := b.subscribe(c), b.subscribe(c, pubsub.Named("second"))
		b.publish(p, 1)
		time.Sleep(time.Hour)
		check(first.Unsubscribe(b.Context()))
		b.expectMembers("p s")
		b.is(errOf(first.Choose(b.Context())), pubsub.ErrClosed)
		b.expect(second, "1")
		check(second.Unsubscribe(b.Context()))
		check(second.Unsubscribe(b.Context()))
		b.expectMembers("p")
		check(p.Close(b.Context()))
		b.expectMembers("")
	})
}

func TestJoinBySubscribing(t *testing.T) {
	onBus(t, pubsub.Semantics{Join: pubsub.JoinBySubscribing}, pubsub.Limits{}, func(b *bus) {
		c := b.client("c")
		b.is(counts.Publish(b.Context(), c, 1), pubsub.ErrNotJoined)
		check(counts.Enqueue(b.Context(), c, 2))
		s := b.subscribe(c)
		b.fails(c.Flush(b.Context()), rpc.FailedPrecondition, "1 of the queued events failed: FailedPrecondition: the component has not joined: it must subscribe")
		b.publish(c, 3)
		b.expect(s, "3")
		check(s.Unsubscribe(b.Context()))
		b.is(counts.Publish(b.Context(), c, 4), pubsub.ErrNotJoined)
	})
}

func TestJoinByPublishing(t *testing.T) {
	onBus(t, pubsub.Semantics{Join: pubsub.JoinByPublishing}, pubsub.Limits{}, func(b *bus) {
		c := b.client("c")
		b.is(errOf(counts.Subscribe(b.Context(), c)), pubsub.ErrNotJoined)
		b.expectMembers("")
		b.publish(c, 1)
		s := b.subscribe(c)
		b.publish(c, 2)
		b.expect(s, "2")
	})
}

func TestLeaveWhenIdle(t *testing.T) {
	for _, delivery := range []pubsub.Delivery{pubsub.BestEffort, pubsub.UntilAcknowledged} {
		onBus(t, pubsub.Semantics{Delivery: delivery, IdleTime: 10 * time.Second}, pubsub.Limits{}, func(b *bus) {
			p, c, quiet := b.client("p"), b.client("s"), b.client("quiet")
			s := b.subscribe(c)
			check(b.subscribe(quiet).Unsubscribe(b.Context()))
			b.publish(p, 1)
			time.Sleep(9 * time.Second)
			b.expectMembers("p quiet s")
			time.Sleep(time.Hour)
			b.expectMembers("s")
			b.expect(s, "1")
			check(s.Unsubscribe(b.Context()))
			time.Sleep(9 * time.Second)
			b.expectMembers("s")
			time.Sleep(time.Second)
			b.expectMembers("")
			b.publish(p, 2)
			s = b.subscribe(c)
			b.publish(p, 3)
			b.expect(s, "3")
		})
	}
}

func TestLimitsOnComponentsAndSubscriptions(t *testing.T) {
	onBus(t, kept, pubsub.Limits{Components: 2, Subscriptions: 2}, func(b *bus) {
		node := b.network.Node("")
		named, anonymous := b.clientOn(node, "named"), b.clientOn(node, "")
		b.subscribe(named)
		b.subscribe(anonymous)
		b.fails(errOf(counts.Subscribe(b.Context(), named, pubsub.Named("more"))), rpc.ResourceExhausted, "2 subscriptions")
		b.fails(errOf(b.Connect(b.Context(), "more")), rpc.ResourceExhausted, "2 components")
		check(node.Close())
		time.Sleep(2 * time.Minute)
		b.expectMembers("named")
		b.subscribe(b.client("more"))
	})
}
