package conformance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// scriptTime is how long a script may take before it counts as stuck.
const scriptTime = 30 * time.Second

type (
	pool     = pubsub.Subscription[Note]
	received = pubsub.Event[Note]
)

var notes = pubsub.NewTopic(news, NoteCodec())

// A stage runs a script, which is a test of what depends on time or on a subscriber's own code.
// After the first failure its context ends, and its methods return at once.
type stage struct {
	*driver
	ctx  context.Context
	fail context.CancelCauseFunc
}

func (d *driver) play(ctx context.Context, script func(*stage)) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer sched.CurrentHost().AfterFunc(scriptTime, func() { fail(errors.New("the script is stuck")) })()
	script(&stage{d, ctx, fail})
	return context.Cause(ctx)
}

func (s *stage) ok() bool { return s.ctx.Err() == nil }

func (s *stage) expect(holds bool, format string, args ...any) {
	if !holds {
		s.fail(fmt.Errorf(format, args...))
	}
}

func (s *stage) check(err error) { s.expect(err == nil, "unexpected error: %w", err) }

func (s *stage) refused(err error, code rpc.Code, what string) {
	s.expect(rpc.CodeOf(err) == code, "%s gave %v, want %v", what, err, code)
}

// as calls do with the component's client.
func (s *stage) as(component string, do func(*pubsub.Client) error) error {
	c, err := s.client(s.ctx, component)
	if err != nil {
		return err
	}
	return do(c)
}

func (s *stage) trySubscribe(topic *pubsub.Topic[Note], component string, options ...pubsub.SubscribeOption) (p *pool, err error) {
	err = s.as(component, func(c *pubsub.Client) (err error) {
		p, err = topic.Subscribe(s.ctx, c, options...)
		return err
	})
	return p, err
}

func (s *stage) subscribe(component string, options ...pubsub.SubscribeOption) *pool {
	p, err := s.trySubscribe(notes, component, options...)
	s.check(err)
	return p
}

// publish publishes the values from first to last.
func (s *stage) publish(first, last int) {
	s.check(s.as(Publisher, func(c *pubsub.Client) error {
		for n := first; n <= last; n++ {
			s.check(notes.Enqueue(s.ctx, c, noteOf(n)))
		}
		return c.Flush(s.ctx)
	}))
}

func (s *stage) choose(p *pool) (e received, err error) {
	if !s.ok() {
		return e, s.ctx.Err()
	}
	return p.Choose(s.ctx)
}

// next chooses an event, which must have that value and try.
func (s *stage) next(p *pool, value, try int) received {
	e, err := s.choose(p)
	s.expect(err == nil && e.Value.N == value && e.Try == try && (try > 1 || !e.Redelivered || p.Continued()),
		"got %d on try %d (redelivered: %v, error: %v), want %d on try %d", e.Value.N, e.Try, e.Redelivered, err, value, try)
	return e
}

// quiet checks that nothing comes for longer than an event's first pause.
func (s *stage) quiet(p *pool) {
	if s.check(s.flush(s.ctx)); s.ok() {
		ctx, cancel := sched.WithTimeout(s.ctx, sched.CurrentHost(), quietTime)
		defer cancel()
		e, err := p.Choose(ctx)
		s.expect(err != nil && ctx.Err() != nil, "got %d on try %d (error: %v), want nothing", e.Value.N, e.Try, err)
	}
}

func (s *stage) sleep(d time.Duration) { s.check(loop.Sleep(s.ctx, d)) }

// A shift is an event, and which worker has chosen it.
type shift struct {
	received
	worker int
}

// work has a worker choose events and pass each to do, until that returns false or the script ends.
func (s *stage) work(p *pool, do func(received) bool) {
	sched.Spawn(func() {
		for {
			e, err := s.choose(p)
			if s.check(err); err != nil || !do(e) {
				return
			}
		}
	})
}

// collect receives the values from first to last, each once, and counts them by worker.
func (s *stage) collect(done *loop.Chan[shift], first, last int) map[int]int {
	seen, shares := map[int]bool{}, map[int]int{}
	for s.ok() && len(seen) <= last-first {
		if e, err := done.Recv(s.ctx); err == nil {
			n := e.Value.N
			s.expect(n >= first && n <= last && !seen[n] && e.Try <= 1, "event %d came on try %d (seen before: %v)", n, e.Try, seen[n])
			seen[n] = true
			shares[e.worker]++
		}
	}
	return shares
}
