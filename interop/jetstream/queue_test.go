package jetstream

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	natsapi "github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var (
	jobs        = pubsub.Queue("jobs")
	deadLetters = pubsub.DeadLetters("jobs")
	// shortLease has the events of a crashed worker come back as soon as they can.
	shortLease = pubsub.AckWithin(2 * time.Second)
)

// worker connects a client of its own.
func (b *broker) worker(t testing.TB, options ...pubsub.SubscribeOption) *subscription {
	t.Helper()
	return b.connect(t, durable, "").subscribe(news, options...)
}

// next waits for an event, which must have that value and try.
func (s *subscription) next(value string, try int) pubsub.Event[string] {
	s.t.Helper()
	e, err := s.Choose(s.ctx)
	if err != nil || e.Value != value || e.Try != try {
		s.t.Fatalf("got %.40q on try %d and %v, want %.40q on try %d", e.Value, e.Try, err, value, try)
	}
	return e
}

func (s *subscription) nextIsLoss() {
	s.t.Helper()
	e, err := s.Choose(s.ctx)
	if loss, _ := errors.AsType[*pubsub.Loss](err); loss == nil || !loss.Unknown {
		s.t.Fatalf("got %q and %v, want a loss of unknown size", e.Value, err)
	}
}

// drain has workers acknowledge count events, and returns the try of each.
func drain(t *testing.T, count int, workers ...*subscription) map[string]int {
	t.Helper()
	ctx, stop := context.WithCancel(within(t))
	defer stop()
	var mu sync.Mutex
	var all sync.WaitGroup
	tries := map[string]int{}
	for _, w := range workers {
		all.Go(func() {
			for ctx.Err() == nil {
				e, err := w.Choose(ctx)
				if err != nil {
					return
				}
				e.Ack()
				mu.Lock()
				if tries[e.Value] != 0 {
					t.Errorf("%q came twice", e.Value)
				}
				if tries[e.Value] = e.Try; len(tries) == count {
					stop()
				}
				mu.Unlock()
			}
		})
	}
	if all.Wait(); len(tries) != count {
		t.Fatalf("got %d of %d events", len(tries), count)
	}
	return tries
}

func TestAQueueOutlastsItsWorkersAndTheServer(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	p := b.connect(t, durable, "")
	p.publish(news, "early")
	b.worker(t, jobs).close()
	p.publish(news, numbers(1, 2000)...)
	b.stop()
	b.start(t)
	workers := []*subscription{b.worker(t, jobs), b.worker(t, jobs), b.worker(t, jobs)}
	if tries := drain(t, 2000, workers...); tries["early"] != 0 || !workers[0].Continued() {
		t.Errorf("got %v, continued: %v", tries["early"], workers[0].Continued())
	}
	for _, w := range workers {
		w.close()
	}
	b.worker(t, jobs).expect()
}

func TestARefusedEventGoesRoundAndBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	first := b.worker(t, jobs, pubsub.Tries(3))
	check(t, news.Publish(first.ctx, first.Client, "a", pubsub.Priority(4)))
	e := first.next("a", 1)
	second := b.worker(t, jobs, pubsub.Tries(3))
	check(t, e.Refuse())
	// The first is waiting long before the second, and still does not get it.
	brief, cancel := context.WithTimeout(first.ctx, 300*time.Millisecond)
	defer cancel()
	if e, err := first.Choose(brief); err == nil {
		t.Fatalf("the worker that refused it has it on try %d", e.Try)
	}
	check(t, second.next("a", 2).Refuse())
	check(t, first.next("a", 3).Refuse())
	first.close()
	second.close()

	reader := b.worker(t, deadLetters)
	if letter := reader.next("a", 3); letter.ID != e.ID || letter.Topic != "news" || letter.Priority != 4 || !letter.Time.Equal(e.Time) {
		t.Errorf("%+v has become %+v", e, letter)
	}
	reader.close()
	reader = b.worker(t, deadLetters)
	reader.next("a", 3).Ack()
	reader.close()
	b.worker(t, deadLetters).expect()
	b.worker(t, jobs).expect()
}

func TestALateEventGoesToAnotherAndCanStillBeAcknowledged(t *testing.T) {
	t.Parallel()
	b, limit := newBroker(t), pubsub.AckWithin(100*time.Millisecond)
	slow := b.worker(t, jobs, limit)
	slow.publish(news, "a")
	late := slow.next("a", 1)
	other := b.worker(t, jobs, limit)
	other.next("a", 2)
	late.Ack()
	slow.close()
	other.close()
	b.worker(t, jobs, limit).expect()
}

func TestWaitingInAPoolIsNoTry(t *testing.T) {
	t.Parallel()
	b, values := newBroker(t), numbers(1, 300)
	for i := range 3 {
		w := b.worker(t, jobs, pubsub.Tries(1), pubsub.Pool(pubsub.Stack, 1000))
		if i == 0 {
			w.publish(news, values...)
		}
		if w.flush(); w.Len() != len(values) {
			t.Fatalf("the pool has %d events", w.Len())
		}
		w.close()
	}
	w := b.worker(t, jobs, pubsub.Tries(1))
	for _, v := range values {
		e := w.next(v, 1)
		if e.Ack(); e.Redelivered {
			t.Fatalf("%s is marked as redelivered", v)
		}
	}
	w.flush()
	// Only the last page of histories and the queue's record are left.
	if stored := must(b.admin(t).Stream(w.ctx, "rpcgen-queues-default")).CachedInfo().State.Msgs; stored != 2 {
		t.Errorf("%d records are stored", stored)
	}
}

// These mostly wait for leases, so they run side by side however few cores there are.
func TestLeases(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"last try": theLastTryKillsTheLastWorker, "unforeseen crash": anUnforeseenCrashCountsTheNextTime,
		"renewal": aLeaseIsRenewed, "faults": faultsLoseNothing, "full": deadLettersFillTheirStream,
		"consumer comes back": aDeletedQueuesConsumerComesBack, "consumer forgets": aConsumerForgetsADelivery,
		"poison": poisonKillsAsManyWorkersAsItHasTries, "bystanders": bystandersComeInGroups,
	} {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}

// No worker is left after the last try, so the reader has to find the dead letter.
func theLastTryKillsTheLastWorker(t *testing.T) {
	b := newBroker(t)
	options := []pubsub.SubscribeOption{jobs, pubsub.Tries(1), shortLease}
	w := b.worker(t, append(options, pubsub.Pool(pubsub.Stack, 10))...)
	w.publish(news, "innocent", "poison")
	w.next("poison", 1)
	w.flush()
	// The lease is renewed after the reader has last found a worker.
	reader := b.worker(t, deadLetters)
	time.Sleep(time.Second)
	w.crash()
	reader.next("poison", 1).Ack()
	b.worker(t, options...).next("innocent", 1).Ack()
	reader.expect()
}

func anUnforeseenCrashCountsTheNextTime(t *testing.T) {
	b := newBroker(t)
	options := []pubsub.SubscribeOption{jobs, pubsub.Tries(1), shortLease}
	w := b.worker(t, append(options, pubsub.Pool(pubsub.Stack, 10))...)
	w.publish(news, "poison", "innocent")
	w.crash()
	w = b.worker(t, options...)
	if e := w.next("poison", 1); !e.Redelivered {
		t.Error("it is not marked as redelivered")
	}
	w.crash()
	w = b.worker(t, options...)
	innocent := w.next("innocent", 1)
	// The try of the innocent event is stored, so new poison must wait until its outcome is too.
	if w.publish(news, "more poison"); w.Len() != 1 {
		t.Errorf("the pool has %d events", w.Len())
	}
	innocent.Ack()
	w.next("more poison", 1).Ack()
	b.worker(t, deadLetters).next("poison", 1)
}

// Nothing can be buried, and the reader, who could make room, must not fail for trying.
func deadLettersFillTheirStream(t *testing.T) {
	b := limitedBroker(t, account("jetstream { max_bytes_required: true }"))
	w := b.worker(t, jobs, pubsub.Tries(1), shortLease)
	w.publish(news, "a", "b")
	check(t, w.next("a", 1).Refuse())
	last := w.next("b", 1)
	w.flush()
	admin := b.admin(t)
	queues := must(admin.Stream(w.ctx, "rpcgen-queues-default")).CachedInfo()
	queues.Config.MaxBytes = int64(queues.State.Bytes)
	must(admin.UpdateStream(w.ctx, queues.Config))
	check(t, last.Refuse())
	_, err := w.Choose(w.ctx)
	refused(t, err, rpc.ResourceExhausted, "max_bytes")

	attempts := must(admin.Conn().SubscribeSync("rpcgen.default.queue.*.dead.>"))
	reader := b.worker(t, deadLetters)
	must(attempts.NextMsgWithContext(w.ctx))
	reader.flush()
	reader.next("a", 1)
	check(t, reader.DeleteQueue(w.ctx, "jobs"))
	refused(t, reader.DeleteQueue(w.ctx, "jobs"), rpc.NotFound, "queue")
}

func aLeaseIsRenewed(t *testing.T) {
	b := newBroker(t)
	w := b.worker(t, jobs, shortLease)
	w.publish(news, "a")
	// Unchosen, it has no limit but the lease.
	time.Sleep(2500 * time.Millisecond)
	if e := w.next("a", 1); e.Redelivered {
		t.Error("the lease has ended")
	}
}

func faultsLoseNothing(t *testing.T) {
	const events = 3000
	b, options := newBroker(t), []pubsub.SubscribeOption{jobs, shortLease, pubsub.Tries(100)}
	workers := []*subscription{b.worker(t, options...), b.worker(t, options...), b.worker(t, options...)}
	workers[0].publish(news, numbers(1, events)...)
	ctx, stop := context.WithCancel(within(t))
	var all sync.WaitGroup
	defer all.Wait()
	defer stop()
	results := make(chan string)
	for _, w := range workers {
		all.Go(func() {
			for e, err := w.Choose(ctx); ctx.Err() == nil; e, err = w.Choose(ctx) {
				if err != nil {
					t.Error(err)
					return
				} else if e.Try == 1 && e.ID%50 == 0 {
					_ = e.Refuse()
					continue
				}
				select {
				case results <- e.Value:
					e.Ack()
				case <-ctx.Done():
				}
			}
		})
	}
	done := map[string]bool{}
	for n := 1; len(done) < events; n++ {
		select {
		case v := <-results:
			done[v] = true
		case <-ctx.Done():
			t.Fatalf("%d of %d events are done", len(done), events)
		}
		if n == events/2 {
			b.stop()
			b.start(t)
		} else if n%400 == 0 && n < events {
			workers[n%3].deaf.Store(true)
		}
	}
}

func TestAWorkerPassesOverEventsInBatches(t *testing.T) {
	t.Parallel()
	const others = 2000
	b := newBroker(t)
	b.worker(t, jobs, pubsub.SkipOtherTypes()).close()
	p, admin := b.connect(t, durable, ""), b.admin(t).Conn()
	p.publish(news.WithTypeName("other.Type"), numbers(1, others)...)
	p.publish(news, "a")
	pulls := must(admin.SubscribeSync("$JS.API.CONSUMER.MSG.NEXT.*.*"))
	check(t, admin.Flush())
	b.worker(t, jobs, pubsub.SkipOtherTypes()).next("a", 1)
	check(t, admin.Flush())
	if count, _, err := pulls.Pending(); err != nil || count == 0 || count > others/10 {
		t.Errorf("it took %d pulls: %v", count, err)
	}
}

// The server answers a publisher before it counts the event for a consumer. The gap shows on a busy machine.
func TestFlushFillsAWorkersPool(t *testing.T) {
	t.Parallel()
	w := newBroker(t).worker(t, jobs)
	for _, v := range numbers(1, 200) {
		if w.publish(news, v); w.Len() != 1 {
			t.Fatalf("the pool has %d events after %s was published", w.Len(), v)
		}
		w.next(v, 1).Ack()
	}
}

func TestAWorkerIsACaseOfSelect(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	w, plain := b.worker(t, jobs), b.connect(t, durable, "").subscribe(topic("other"))
	var got []string
	note := func(e pubsub.Event[string], err error) {
		check(t, err)
		got = append(got, e.Value)
	}
	for _, name := range []string{"news", "other", "news"} {
		check(t, topic(name).Enqueue(w.ctx, w.Client, name))
		check(t, loop.Select(w.ctx, w.OnChoose(note), plain.OnChoose(note)))
	}
	if fmt.Sprint(got) != "[news other news]" {
		t.Errorf("got %q", got)
	}
}

func TestAQueueReportsWhatTheStreamDrops(t *testing.T) {
	t.Parallel()
	b, config := newBroker(t), natsjs.Config{Semantics: kept, MaxEvents: 3}
	join := func() *subscription { return b.connect(t, config, "").subscribe(news, jobs) }
	w := join()
	for _, v := range numbers(1, 5) {
		w.publish(news, v)
		w.next(v, 1).Ack()
		w.publish(topic("other"), v)
	}
	w.expect()
	w.close()
	b.connect(t, config, "").publish(news, numbers(6, 10)...)
	join().close() // A loss is kept until a worker has been told.
	w = join()
	w.nextIsLoss()
	for _, v := range numbers(8, 10) {
		w.next(v, 1).Ack()
	}
	w.close()
	join().expect()
}

func TestAQueueGoesOnWhenTheServerLosesItsFiles(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	w := b.worker(t, jobs)
	w.publish(news, "a")
	before := w.next("a", 1)
	b.stop()
	check(t, os.RemoveAll(b.options.StoreDir))
	b.start(t)
	w.nextIsLoss()
	w.publish(news, "b")
	before.Ack()
	if e := w.next("b", 1); e.ID <= before.ID {
		t.Errorf("the IDs went from %d to %d", before.ID, e.ID)
	}
}

func TestDeletingAQueueLeavesNothing(t *testing.T) {
	t.Parallel()
	b, name := newBroker(t), "a.* é>"
	c := b.connect(t, durable, "")
	refused(t, c.DeleteQueue(c.ctx, name), rpc.NotFound, "queue")
	reader, w := b.worker(t, pubsub.DeadLetters(name)), b.worker(t, pubsub.Queue(name), pubsub.Tries(1))
	w.publish(news, "a", "b")
	check(t, w.next("a", 1).Refuse())
	reader.next("a", 1)
	check(t, c.DeleteQueue(c.ctx, name))
	for _, s := range []*subscription{w, reader} {
		s.flush()
		if _, err := s.Choose(s.ctx); !errors.Is(err, pubsub.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
	if account := must(b.admin(t).AccountInfo(c.ctx)); account.Consumers != 0 {
		t.Errorf("%d consumers are left", account.Consumers)
	}
	if stored := must(b.admin(t).Stream(c.ctx, "rpcgen-queues-default")).CachedInfo().State.Msgs; stored != 0 {
		t.Errorf("%d records are left", stored)
	}
	w.subscribe(topic("other"), pubsub.Queue(name)).expect()
}

func TestAQueueObeysTheServersLimits(t *testing.T) {
	t.Parallel()
	for lines, size := range map[string]int{
		"max_payload: 1MB": 1<<20 - 200,
		"max_payload: 8KB": 7000,
		"jetstream { limits { max_request_batch: 1, max_ack_pending: 2 } }":                               1,
		account("jetstream { max_bytes_required: true, max_streams: 3, max_ack_pending: 1, max_mem: 0 }"): 1,
	} {
		t.Run(lines, func(t *testing.T) {
			b := limitedBroker(t, lines)
			w := b.worker(t, jobs, pubsub.Tries(1))
			for i := range 4 {
				value := fmt.Sprint(i, strings.Repeat("x", size))
				w.publish(news, value)
				check(t, w.next(value, 1).Refuse())
			}
			drain(t, 4, b.worker(t, deadLetters))
		})
	}
	c := limitedBroker(t, account("jetstream { max_streams: 2 }")).connect(t, durable, "")
	_, err := news.Subscribe(c.ctx, c.Client, jobs)
	refused(t, err, rpc.ResourceExhausted, "max_streams")
}

// These names and bytes are what users have on disk. They must never need changing.
func TestTheFirstFormatOfQueuesOpens(t *testing.T) {
	t.Parallel()
	b, ctx := newBroker(t), within(t)
	b.worker(t, pubsub.Queue("another")).publish(news, "a", "b")
	js := b.admin(t)
	events := must(js.Stream(ctx, "rpcgen-events-default"))
	identity := events.CachedInfo().Config.Metadata["rpcgen.identity"]
	must(js.Publish(ctx, "rpcgen.default.queue.jobs", []byte("\x0a\x01Q"+"\x22\x04news"+"\x2a\x06string"+"\x40\x0a"+"\x48\x02"+"\x52\x1a"+identity)))
	consumer := must(events.CreateConsumer(ctx, natsapi.ConsumerConfig{Durable: "queue_Q", Metadata: map[string]string{"rpcgen.identity": "C"}}))
	check(t, must(consumer.Next()).Nak())
	must(js.Publish(ctx, "rpcgen.default.queue.Q.page.0", []byte("\x0a\x01C"+"\x12\x08"+"\x08\x01"+"\x10\x01"+"\x18\x02"+"\x20\x01")))
	must(js.Publish(ctx, "rpcgen.default.queue.Q.dead.9.5.news", []byte("\x12\x06string"+"\x2a\x01z")))
	w := b.worker(t, jobs)
	w.next("a", 3).Ack()
	w.next("b", 1)
	if e := b.worker(t, deadLetters).next("z", 5); e.ID != 9 {
		t.Errorf("got %+v", e)
	}
}
