package jetstream

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var durable = natsjs.Config{Semantics: kept}

func TestAServerRestartLosesNothing(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	p, absent := b.connect(t, durable, "p"), b.connect(t, durable, "absent")
	s := b.connect(t, durable, "s").subscribe(news)
	absent.subscribe(news)
	absent.close()
	p.publish(news, "a", "b", "c")
	s.expect("a", "b", "c")
	s.ack("b")
	b.stop()
	s.ack("c")
	check(t, news.Enqueue(p.ctx, p.Client, "d"))
	b.start(t)
	p.flush()
	s.expect("a+", "d")
	b.connect(t, durable, "absent").subscribe(news).expect("a", "b", "c", "d")
}

func TestASubscriberRestarts(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	p, s := b.connect(t, durable, "p"), b.connect(t, durable, "s").subscribe(news)
	p.publish(news, "a", "b", "c", "d")
	s.expect("a", "b", "c", "d")
	s.ack("a", "c")
	s.close()
	p.publish(news, "e")
	id := s.held["d"].ID

	s = b.connect(t, durable, "s").subscribe(news)
	s.expect("b+", "d+", "e")
	if e := s.held["d"]; !s.Continued() || e.ID != id || e.Publisher != "p" {
		t.Errorf("continued: %v, with %+v for ID %d", s.Continued(), e, id)
	}
	s.ack("d")
	s.flush()
	s.crash()
	p.publish(news, "f")

	// After a crash, nobody knows how far it had read.
	s = b.connect(t, durable, "s").subscribe(news)
	s.expect("b+", "e+", "f+")
	check(t, s.Unsubscribe(s.ctx))
	s.crash()
	b.connect(t, durable, "s").subscribe(news).expect()
}

func TestAContinuedSubscriptionKeepsItsOldEvents(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	p, one, two := b.connect(t, durable, "p"), topic("one"), topic("two")
	b.connect(t, durable, "s").subscribe(one, pubsub.Named("n")).close()
	p.publish(one, "old one")
	p.publish(two, "old two")
	c := b.connect(t, durable, "s")
	if _, err := two.WithTypeName("other").Subscribe(c.ctx, c.Client, pubsub.Named("n")); rpc.CodeOf(err) != rpc.FailedPrecondition {
		t.Errorf("with another type: %v", err)
	}
	s := c.subscribe(two, pubsub.Named("n"))
	p.publish(one, "new one")
	p.publish(two, "new two")
	s.expect("old one", "new two")
	s.close()
	b.connect(t, durable, "s").subscribe(two, pubsub.Named("n")).expect("old one+", "new two+")
}

func TestALostAnswerPublishesOnce(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	p, s := b.connect(t, durable, ""), b.connect(t, durable, "s").subscribe(news)
	p.deaf.Store(true)
	p.publish(news, "0")
	// While the link is down, these gather into a batch.
	p.cut()
	for _, v := range numbers(1, 100) {
		check(t, news.Enqueue(p.ctx, p.Client, v))
	}
	p.mend()
	p.flush()
	s.expect(numbers(0, 100)...)
}

func TestEventsKeepTheirOrderThroughFaults(t *testing.T) {
	t.Parallel()
	const events = 6000
	b := newBroker(t)
	p, s := b.connect(t, durable, "p"), b.connect(t, durable, "s").subscribe(topic("n.*"), pubsub.Pool(pubsub.FIFO, 50))
	topics := []*pubsub.Topic[string]{topic("n.even"), topic("n.odd"), topic("other")}
	var publishing sync.WaitGroup
	defer publishing.Wait()
	publishing.Go(func() {
		for n := range events {
			err := errors.Join(topics[n%2].Enqueue(p.ctx, p.Client, fmt.Sprint(n)), topics[2].Enqueue(p.ctx, p.Client, ""))
			if n%300 == 299 {
				p.deaf.Store(true)
				err = errors.Join(err, p.Flush(p.ctx))
			}
			if err != nil {
				t.Error(err)
				return
			}
		}
	})
	for n := 0; n < events; {
		e, err := s.Choose(s.ctx)
		check(t, err)
		if e.Ack(); e.Value != fmt.Sprint(n) {
			if e.Redelivered && e.Value == fmt.Sprint(n-1) {
				continue
			}
			t.Fatalf("got %+v for %d", e, n)
		}
		if n++; n%1000 == 500 {
			s.deaf.Store(true)
		} else if n == 1000 {
			b.stop()
			b.start(t)
		}
	}
	publishing.Wait()
	s.expect()
}

func TestAnAnswerLostForLongIsAnError(t *testing.T) {
	t.Parallel()
	// The server remembers an event's ID no longer than the event.
	const age = 200 * time.Millisecond
	p := newBroker(t).connect(t, natsjs.Config{MaxAge: age}, "")
	p.mu.Lock()
	p.down = true
	p.mu.Unlock()
	p.deaf.Store(true)
	time.AfterFunc(5*age, p.mend)
	if err := news.Publish(p.ctx, p.Client, "a"); rpc.CodeOf(err) != rpc.Unavailable {
		t.Errorf("got %v", err)
	}
	p.publish(news, "b")
}

func TestAStreamsLimitIsReportedAsLoss(t *testing.T) {
	t.Parallel()
	b, config := newBroker(t), natsjs.Config{Semantics: kept, MaxEvents: 3}
	p := b.connect(t, config, "p")
	b.connect(t, config, "absent").subscribe(news).close()
	slow := b.connect(t, config, "slow").subscribe(news, pubsub.Pool(pubsub.FIFO, 1))
	fast, quiet := b.connect(t, config, "fast").subscribe(news), b.connect(t, config, "quiet").subscribe(topic("quiet"))
	for _, v := range numbers(1, 8) {
		p.publish(news, v)
		fast.expect(v)
		quiet.expect()
		slow.flush()
	}
	// It has the first in its pool, and the second at hand.
	slow.expect("lost 0 or more", "1")
	for _, step := range [][2]string{{"1", "2"}, {"2", "6"}, {"6", "7"}, {"7", "8"}} {
		slow.ack(step[0])
		slow.expect(step[1])
	}
	// A loss is kept until a client has been told of it.
	untold := b.connect(t, config, "absent").subscribe(news)
	untold.flush()
	untold.close()
	told := b.connect(t, config, "absent").subscribe(news)
	told.expect("lost 0 or more", "6+", "7+", "8+")
	told.close()
	b.connect(t, config, "absent").subscribe(news).expect("6+", "7+", "8+")
	// So it is for events that were delivered, and dropped before they were acknowledged.
	fast.close()
	b.connect(t, config, "fast").subscribe(news).expect("lost 0 or more", "6+", "7+", "8+")
}

func TestALossIsReportedWithoutAFlush(t *testing.T) {
	t.Parallel()
	b, config := newBroker(t), natsjs.Config{Semantics: kept, MaxEvents: 1}
	p, s := b.connect(t, config, "p"), b.connect(t, config, "s").subscribe(news)
	s.cut()
	p.publish(news, "a")
	p.publish(topic("other"), "b")
	s.mend()
	_, err := s.Choose(s.ctx)
	if loss, ok := errors.AsType[*pubsub.Loss](err); !ok || !loss.Unknown {
		t.Errorf("got %v", err)
	}
}

func TestLostFilesAreReportedAsLoss(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(store, backup string) error{
		"all":    func(store, _ string) error { return os.RemoveAll(store) },
		"newest": func(store, backup string) error { return errors.Join(os.RemoveAll(store), os.Rename(backup, store)) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBroker(t)
			store, backup := b.options.StoreDir, filepath.Join(t.TempDir(), "backup")
			p := b.connect(t, durable, "p")
			b.stop()
			check(t, os.CopyFS(backup, os.DirFS(store)))
			b.start(t)
			s := b.connect(t, durable, "s").subscribe(news)
			p.publish(news, "a", "b")
			s.expect("a", "b")
			s.ack("a")
			b.stop()
			check(t, spoil(store, backup))
			b.start(t)
			s.expect("lost 0 or more", "b+")
			p.publish(news, "c")
			if s.expect("c"); s.held["c"].ID <= s.held["b"].ID {
				t.Errorf("the IDs went from %d to %d", s.held["b"].ID, s.held["c"].ID)
			}
		})
	}
}

func TestReusedSequenceNumbersAreReportedAsLoss(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	events, backup := filepath.Join(b.options.StoreDir, "jetstream", "$G", "streams", "rpcgen-events-default"), filepath.Join(t.TempDir(), "backup")
	p, away := b.connect(t, durable, "p"), b.connect(t, durable, "away").subscribe(news)
	b.stop()
	check(t, os.CopyFS(backup, os.DirFS(events)))
	b.start(t)
	absent := b.connect(t, durable, "absent").subscribe(news)
	p.publish(news, "a")
	for _, s := range []*subscription{away, absent} {
		s.expect("a")
		s.ack("a")
	}
	absent.close()
	away.cut()
	b.stop()
	check(t, errors.Join(os.RemoveAll(events), os.Rename(backup, events)))
	b.start(t)
	p.publish(news, "b", "c")
	away.mend()
	away.expect("lost 0 or more", "c")
	b.connect(t, durable, "absent").subscribe(news).expect("lost 0 or more", "c")
}

func TestAClientThatWasCutOffLearnsThatItIsReplaced(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	p, old := b.connect(t, durable, "p"), b.connect(t, durable, "s").subscribe(news)
	p.publish(news, "a")
	old.expect("a")
	old.cut()
	heir := b.connect(t, durable, "s").subscribe(news)
	old.ack("a")
	old.mend()
	if _, err := old.Choose(old.ctx); !errors.Is(err, pubsub.ErrReplaced) {
		t.Errorf("got %v", err)
	}
	heir.close()
	b.connect(t, durable, "s").subscribe(news).expect("a+")
}

func TestAnAbsentComponentLeavesAfterItsIdleTime(t *testing.T) {
	t.Parallel()
	b, config := newBroker(t), durable
	config.Semantics.IdleTime = 300 * time.Millisecond
	b.connect(t, config, "s").subscribe(news).close()
	b.connect(t, config, "p").publish(news, "a")
	check(t, loop.Sleep(t.Context(), config.Semantics.IdleTime))
	check(t, b.connect(t, config, "s").Close(t.Context()))
	s := b.connect(t, config, "s").subscribe(news)
	if s.Continued() {
		t.Error("the subscription is still there")
	}
	_, err := s.Choose(s.ctx)
	if loss, _ := errors.AsType[*pubsub.Loss](err); loss == nil || !loss.Unknown {
		t.Errorf("got %v, want a loss of unknown size", err)
	}
}

func TestAConnectedSubscriberIsNeverIdle(t *testing.T) {
	t.Parallel()
	b, config := newBroker(t), durable
	config.Semantics.IdleTime = time.Second
	waiting, crashing, cutOff := b.connect(t, config, "waiting").subscribe(news), b.connect(t, config, "crashing").subscribe(news), b.connect(t, config, "cut off").subscribe(news)
	cutOff.cut()
	subscribed := make(chan error, 1)
	go func() {
		_, err := topic("other").Subscribe(cutOff.ctx, cutOff.Client)
		subscribed <- err
	}()
	check(t, loop.Sleep(t.Context(), config.Semantics.IdleTime*3/2))
	crashing.crash()
	heir := b.connect(t, config, "crashing").subscribe(news)
	if !heir.Continued() {
		t.Error("the time before the crash was taken for idle")
	}
	b.connect(t, config, "p").publish(news, "a")
	waiting.expect("a")
	heir.expect("a")
	if _, err := cutOff.Choose(cutOff.ctx); !errors.Is(err, pubsub.ErrLeft) {
		t.Errorf("got %v", err)
	}
	// A call that has waited out the outage does not keep the ended subscription's name taken.
	cutOff.mend()
	check(t, <-subscribed)
	cutOff.subscribe(news).expect()
}

func TestFibersGiveWayWhileTheServerIsDown(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), loop.New()
	defer l.Close()
	c := b.connect(t, durable, "c")
	s, unwanted := c.subscribe(news), c.subscribe(topic("unwanted"))
	b.stop()
	calls := []func(context.Context) error{
		func(ctx context.Context) error { return news.Publish(ctx, c.Client, "a") },
		func(ctx context.Context) error { _, err := topic("more").Subscribe(ctx, c.Client); return err },
		func(ctx context.Context) error { _, err := s.Choose(ctx); return err },
		unwanted.Unsubscribe,
		c.Flush,
	}
	results := make(chan error, len(calls))
	for _, call := range calls {
		l.Go(func(context.Context) { results <- call(c.ctx) })
	}
	// This fiber runs only if the others have given way.
	check(t, l.Do(c.ctx, func(context.Context) error { return nil }))
	b.start(t)
	for range calls {
		check(t, <-results)
	}
}

func TestCallsThatGiveUpDuringAnOutage(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	c, idle, busy := b.connect(t, durable, "c"), b.connect(t, durable, "idle"), b.connect(t, durable, "busy")
	idle.subscribe(news)
	b.stop()
	idle.close()
	check(t, news.Enqueue(busy.ctx, busy.Client, "a"))
	soon, cancel := context.WithTimeout(c.ctx, 20*time.Millisecond)
	defer cancel()
	if _, err := news.Subscribe(soon, c.Client); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Subscribe: %v", err)
	}
	if err := busy.Close(soon); err == nil {
		t.Error("Close did not report the event that it dropped")
	}
	b.start(t)
	c.subscribe(news).expect()
}
