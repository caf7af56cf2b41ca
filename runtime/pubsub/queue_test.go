package pubsub_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var (
	jobs        = pubsub.Queue("jobs")
	deadLetters = pubsub.DeadLetters("jobs")
)

func upTo(n count) (values []count) {
	for v := range n {
		values = append(values, v)
	}
	return values
}

// employ has a goroutine choose events and pass them to do, until the subscription or the test ends.
func (b *bus) employ(s *subscription, do func(pubsub.Event[count])) {
	go func() {
		for {
			e, err := s.Choose(b.Context())
			if err != nil {
				return
			}
			do(e)
		}
	}()
}

func TestSlowJobsSpreadOverTheWorkers(t *testing.T) {
	for name, test := range map[string]struct {
		warmUp  count // quick jobs that come first, so that the workers take many ahead
		late    bool
		options []pubsub.SubscribeOption
	}{
		"from the start":   {},
		"late":             {late: true},
		"after quick ones": {warmUp: 20_000},
		"by priority":      {late: true, options: []pubsub.SubscribeOption{pubsub.Pool(pubsub.ByPriority, 1000)}},
	} {
		t.Run(name, func(t *testing.T) {
			onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
				var left sync.WaitGroup
				left.Add(int(test.warmUp) + 100)
				hire := func() {
					b.employ(b.subscribe(b.client(""), append(test.options, jobs, pubsub.Tries(1))...), func(e pubsub.Event[count]) {
						if e.Value >= test.warmUp {
							time.Sleep(time.Second)
						}
						e.Ack()
						left.Done()
					})
				}
				hire()
				steps := []func(){hire, hire, hire, func() { b.publish(b.client("p"), upTo(test.warmUp+100)...) }}
				if test.late {
					steps[0], steps[3] = steps[3], steps[0]
				}
				began := time.Now()
				for _, step := range steps {
					step()
				}
				if left.Wait(); time.Since(began) > 27*time.Second {
					b.Errorf("four workers took %v for 100 jobs of a second", time.Since(began))
				}
			})
		})
	}
}

func TestAllOfAWorkersGoroutinesGetJobs(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		s := b.subscribe(b.client(""), jobs)
		var done atomic.Int32
		for range 50 {
			b.employ(s, func(e pubsub.Event[count]) {
				time.Sleep(time.Second)
				e.Ack()
				done.Add(1)
			})
		}
		b.publish(b.client("p"), upTo(100)...)
		if time.Sleep(2100 * time.Millisecond); done.Load() != 100 {
			b.Errorf("50 goroutines did %d jobs of a second in two", done.Load())
		}
	})
}

func TestALateAckSettlesTheEvent(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		c := b.client("")
		s := b.subscribe(c, jobs)
		b.publish(c, 1)
		e := must(s.Choose(b.Context()))
		time.Sleep(31 * time.Second)
		if again := must(s.Choose(b.Context())); again.Try != 2 {
			b.Errorf("an overdue event came on try %d", again.Try)
		}
		e.Ack()
		time.Sleep(time.Hour)
		b.expect(s, "")
	})
}

func TestAQueueKeepsToTheLimits(t *testing.T) {
	onBus(t, pubsub.Semantics{IdleTime: time.Second}, pubsub.Limits{Backlog: 2, Subscriptions: 3}, func(b *bus) {
		c, terms := b.client("c"), []pubsub.SubscribeOption{jobs, pubsub.Pool(pubsub.FIFO, 1), pubsub.Tries(1)}
		check(b.subscribe(c, terms...).Unsubscribe(b.Context()))
		time.Sleep(time.Hour)
		b.publish(c, 1, 2, 3, 4, 5)
		// A worker that leaves untold passes the loss on.
		untold := b.subscribe(c, terms...)
		check(c.Flush(b.Context()))
		check(untold.Unsubscribe(b.Context()))
		s := b.subscribe(c, terms...)
		b.fails(errOf(counts.Subscribe(b.Context(), c, pubsub.Queue("more"))), rpc.ResourceExhausted, "3 subscriptions")
		b.expect(s, "lost:2 1 2 3")

		// Dead letters have a backlog of their own, where the oldest give way.
		for _, v := range []count{6, 7, 8, 9} {
			b.publish(c, v)
			check(must(s.Choose(b.Context())).Refuse())
		}
		b.publish(c, 10, 11, 12)
		b.expect(s, "10 11 12")
		b.expect(b.subscribe(c, deadLetters), "lost:1 7' 8' 9'")
	})
}

// bury has the worker of a new queue refuse one in every so many of that many events.
func (b *bus) bury(c *pubsub.Client, queue string, events, every count) {
	s := b.subscribe(c, pubsub.Queue(queue), pubsub.Tries(1))
	for range events / 500 {
		b.publish(c, upTo(500)...)
		for i := range count(500) {
			if e := must(s.Choose(b.Context())); i%every == 0 {
				check(e.Refuse())
			} else {
				e.Ack()
			}
		}
	}
	check(s.Unsubscribe(b.Context()))
}

func TestUnreadDeadLettersKeepToTheirMemory(t *testing.T) {
	const share = 1 << 20
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for every, events := range map[count]count{1: 20_000, 20: 100_000} {
		onBus(t, pubsub.Semantics{}, pubsub.Limits{Memory: 8 * share}, func(b *bus) {
			c := b.client("")
			b.bury(c, "jobs", events, every)
			full := heap()
			check(c.DeleteQueue(b.Context(), "jobs"))
			used := full - heap()
			if used < share*3/4 || used > share*5/4 {
				b.Errorf("with one in %d events refused, the dead letters took %d bytes of their %d", every, used, share)
			}
		})
	}
}

func TestDeadLettersAreTheFirstToGoWhenMemoryIsShort(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{Memory: 800_000}, func(b *bus) {
		c := b.client("")
		// Each event travels alone, so this backlog is nearly as large as one may be.
		s := must(countsOn("live").Subscribe(b.Context(), c, jobs))
		for v := range count(1200) {
			check(countsOn("live").Publish(b.Context(), c, v))
		}
		for i := range 8 {
			b.bury(c, fmt.Sprint(i), 500, 1)
		}
		for range 1200 {
			must(s.Choose(b.Context())).Ack()
		}
		if _, lost := errors.AsType[*pubsub.Loss](errOf(b.subscribe(c, pubsub.DeadLetters("0")).Choose(b.Context()))); !lost {
			b.Error("the reader was told of no loss")
		}
	})
}

func TestQueuesShareTheLimitOnMemory(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{Memory: 16_000}, func(b *bus) {
		c, all := b.client("c"), []*subscription{}
		for i := range 20 {
			all = append(all, b.subscribe(c, pubsub.Queue(fmt.Sprint(i))))
		}
		for v := range count(50) {
			b.publish(c, v)
		}
		for _, s := range all {
			synctest.Wait()
			var lost int
			got := strings.Fields(drain(s, func(e pubsub.Event[count]) any { return e.Value }))
			if _, err := fmt.Sscanf(got[0], "lost:%d", &lost); err != nil || lost+len(got)-1 != 50 {
				b.Errorf("of 50 events, a queue accounts for %v", got)
			}
		}
	})
}

func TestBadQueueOptionsAreRefused(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		c := b.client("")
		for text, options := range map[string][]pubsub.SubscribeOption{
			"not 0":             {pubsub.Queue("")},
			"not 201":           {pubsub.DeadLetters(strings.Repeat("x", 201))},
			"control character": {pubsub.Queue("a\n")},
			"tries, not 0":      {jobs, pubsub.Tries(0)},
			"must be positive":  {pubsub.AckWithin(-1), jobs},
			"need a Queue":      {pubsub.Tries(1)},
			"only one":          {jobs, deadLetters},
			"takes no filter":   {deadLetters, pubsub.Where("", pubsub.Equal, 1)},
		} {
			b.fails(errOf(counts.Subscribe(b.Context(), c, options...)), rpc.InvalidArgument, text)
		}
		b.fails(c.DeleteQueue(b.Context(), ""), rpc.InvalidArgument, "not 0")
		// A reader alone leaves no queue behind.
		check(b.subscribe(c, deadLetters).Unsubscribe(b.Context()))
		b.fails(c.DeleteQueue(b.Context(), "jobs"), rpc.NotFound, "jobs")
	})
}

func TestAPollingWorkerGetsEvents(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		node := b.network.Node("")
		c := b.clientOn(node, "")
		s := b.subscribe(c, jobs)
		b.publish(c, 1, 2, 3)
		must(s.Choose(b.Context()))
		check(c.Flush(b.Context()))
		node.Peer(b.hub.Addr()).Disconnect()
		time.Sleep(time.Second)
		b.expect(s, "1' 2' 3")
		if _, err := s.Choose(ended()); !errors.Is(err, context.Canceled) {
			b.Errorf("an empty queue gave %v", err)
		}
	})
}

func TestDeadLettersAreLogged(t *testing.T) {
	onLoggedBus(t, func(b *bus, log *bytes.Buffer) {
		c := b.client("")
		s := b.subscribe(c, jobs, pubsub.Tries(1), pubsub.AckWithin(math.MaxInt64))
		b.publish(c, 1)
		e := must(s.Choose(b.Context()))
		time.Sleep(time.Hour)
		b.expect(b.subscribe(c, deadLetters), "")
		check(errors.Join(e.Refuse(), c.Flush(b.Context())))
		if want := `dead letters" queue=jobs events=1 first_id=1 tries=1`; strings.Count(log.String(), want) != 1 {
			b.Errorf("the log is %q, want %q once", log, want)
		}
	})
}

func TestASkippedSuspectHoldsUpNoOther(t *testing.T) {
	onBus(t, pubsub.Semantics{}, pubsub.Limits{}, func(b *bus) {
		node := b.network.Node("")
		c := b.clientOn(node, "worker")
		b.subscribe(c, jobs, pubsub.Tries(1), pubsub.Pool(pubsub.Stack, 10))
		b.publish(c, 2, 4, 5)
		ctx, cancel := context.WithTimeout(b.Context(), time.Second)
		defer cancel()
		if e, err := b.subscribe(b.clientOn(node, "worker"), jobs, pubsub.Tries(1)).ChooseFunc(ctx, isOdd, nil); e.Value != 5 || !e.Redelivered {
			b.Errorf("got %+v and %v", e, err)
		}
	})
}
