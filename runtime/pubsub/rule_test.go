package pubsub_test

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/testevents"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

type counted = pubsub.Event[count]

func isOdd(e counted) bool { return e.Value%2 == 1 }

func byTens(a, b counted) int { return cmp.Compare(a.Value/10, b.Value/10) }

func TestARuleBreaksTiesInThePoolsOrder(t *testing.T) {
	for order, want := range map[pubsub.PoolOrder][2]count{pubsub.FIFO: {11, 21}, pubsub.Stack: {15, 23}, pubsub.ByPriority: {13, 23}} {
		onBus(t, kept, pubsub.Limits{}, func(b *bus) {
			c := b.client("")
			s := b.subscribe(c, pubsub.Pool(order, 10))
			for _, v := range []count{21, 2, 11, 13, 15, 23} {
				check(counts.Publish(b.Context(), c, v, pubsub.Priority(map[count]int{13: 1, 23: 2, 2: 3}[v])))
			}
			check(c.Flush(b.Context()))
			if got := [2]count{must(s.ChooseFunc(ended(), isOdd, byTens)).Value, must(s.ChooseFunc(ended(), isOdd, nil)).Value}; got != want {
				b.Errorf("order %d: got %v, want %v", order, got, want)
			}
		})
	}
}

func TestWaitersWithDifferentRulesAreAllServed(t *testing.T) {
	const rules, each = 5, 200
	for _, size := range []int{2, rules * each} {
		onBus(t, kept, pubsub.Limits{}, func(b *bus) {
			var decodes atomic.Int32
			codec := testevents.CountCodec()
			topic := pubsub.NewTopic("counts", wire.NewCodec(codec.Append, func(data []byte, o wire.Options) (count, error) {
				decodes.Add(1)
				return codec.Decode(data, o)
			}))
			s := must(topic.Subscribe(b.Context(), b.client(""), pubsub.Pool(pubsub.FIFO, size)))
			var waiters sync.WaitGroup
			for rule := range count(rules) {
				waiters.Go(func() {
					for i := range count(each) {
						e := must(s.ChooseFunc(b.Context(), func(e counted) bool { return s.Len() >= 0 && e.Value%rules == rule }, byTens))
						if e.Ack(); e.Value != i*rules+rule {
							b.Errorf("rule %d took %d as its number %d", rule, e.Value, i)
						}
					}
				})
			}
			b.publish(b.client("p"), upTo(rules*each)...)
			// Rules that meet an event at the same moment may each decode it.
			if waiters.Wait(); decodes.Load() > (rules+1)*rules*each {
				b.Errorf("%d events were decoded %d times", rules*each, decodes.Load())
			}
		})
	}
}

func TestARuleIsAskedOnceAboutEachEvent(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		c, asked := b.client(""), 0
		s := b.subscribe(c)
		go func() {
			for v := range count(50) {
				b.publish(c, v)
				time.Sleep(time.Second)
			}
		}()
		must(s.ChooseFunc(b.Context(), func(e counted) bool { asked++; return e.Value == 49 }, nil))
		if time.Sleep(time.Minute); asked != 50 || s.Len() != 49 {
			b.Errorf("the rule was asked %d times, and left %d events", asked, s.Len())
		}
	})
}

func TestAFullPoolWithNoMatchIsReported(t *testing.T) {
	onBus(t, kept, pubsub.Limits{}, func(b *bus) {
		c := b.client("")
		s := b.subscribe(c, pubsub.Pool(pubsub.FIFO, 2))
		b.publish(c, 2, 4, 5)
		b.is(errOf(s.ChooseFunc(ended(), isOdd, nil)), context.Canceled)
		b.is(errOf(s.ChooseFunc(b.Context(), isOdd, nil)), pubsub.ErrPoolFull)
		// An event that is being worked on will make room.
		time.AfterFunc(time.Minute, must(s.Choose(b.Context())).Ack)
		must(s.ChooseFunc(b.Context(), isOdd, nil)).Ack()
		b.expect(s, "4")
		go func() { check(s.Unsubscribe(b.Context())) }()
		b.is(errOf(s.ChooseFunc(b.Context(), isOdd, nil)), pubsub.ErrClosed)
		synctest.Wait()
	})
}

func TestACaseThatLosesTakesNoEvent(t *testing.T) {
	for _, options := range [][]pubsub.SubscribeOption{nil, {jobs}} {
		onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
			c, rival := b.client(""), loop.NewChan[int](0)
			s := b.subscribe(c, options...)
			var next count
			var end error
			choose := s.OnChoose(func(e counted, err error) {
				if end = err; err == nil && e.Value != next {
					b.Errorf("got %d, want %d", e.Value, next)
				}
				next++
				e.Ack()
			})
			check(loop.Select(b.Context(), choose, (*subscription)(nil).OnChoose(nil), loop.Timeout(time.Second, nil)))
			b.publish(c, upTo(100)...)
			go func() {
				for range 100 {
					check(rival.Send(b.Context(), 0))
				}
			}()
			for range 200 {
				check(loop.Select(b.Context(), choose, rival.OnRecv(nil)))
			}
			check(s.Unsubscribe(b.Context()))
			check(loop.Select(b.Context(), choose))
			b.is(end, pubsub.ErrClosed)
		})
	}
}

// An operation is one choice from a pool that keeps its size, and whose oldest event never matches.
func BenchmarkChooseFunc(b *testing.B) {
	for _, size := range []count{100, 50_000} {
		for _, compare := range []func(a, b counted) int{nil, byTens} {
			b.Run(fmt.Sprintf("size=%d/compare=%v", size, compare != nil), func(b *testing.B) {
				ctx := b.Context()
				c := must(must(pubsub.Serve(rpctest.NewNetwork(b).Node(""), pubsub.Semantics{})).Connect(ctx, ""))
				s := must(counts.Subscribe(ctx, c))
				for v := range size {
					check(counts.Enqueue(ctx, c, v))
				}
				check(c.Flush(ctx))
				for b.Loop() {
					e := must(s.ChooseFunc(ctx, func(e counted) bool { return e.Value > 0 }, compare))
					check(counts.Enqueue(ctx, c, e.Value+size))
				}
			})
		}
	}
}
