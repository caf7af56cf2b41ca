package embedded

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A component is what the dispatcher knows under one name, or of one anonymous client.
type component struct {
	name, identity string
	member, paced  bool
	active         time.Time // when it last published or listened
	subscriptions  ring.List[subscription]
	named          map[string]*subscription
	workers        int // how many of those share a queue
	idle, absent   alarm
	session
}

// A session is the part of a component that concerns its latest client.
type session struct {
	// These are as in protocol.Hello and protocol.Welcome.
	client, stay, attempt uint64
	since                 int64
	// restored is true if the client came back to a dispatcher that did not know it.
	restored bool
	stream   *stream // nil while it is absent

	claimed    map[uint64]*subscription // by number
	lastNumber uint64                   // of a subscription
	lastBatch  uint64
	receipt    protocol.Receipt        // of lastBatch, in case it is sent again
	flushing   uint64                  // the last batch with Flush
	ready      ring.List[subscription] // those with something to send
}

func identityOf(ctx context.Context) string {
	if caller := rpc.Caller(ctx); caller != nil {
		return caller.Identity()
	}
	return ""
}

// admit returns the component whose client says hello, or nil if that client has been replaced.
func (d *Dispatcher) admit(hello *protocol.Hello, identity string) (*component, error) {
	if err := events.CheckName("component's name", hello.Name); err != nil {
		return nil, err
	}
	c, known := d.byClient[hello.Client]
	if !known {
		c = d.byName[hello.Name]
	}
	returning := hello.Attempt > 1
	switch {
	case c == nil:
	case c.identity != identity:
		return nil, rpc.Errorf(rpc.PermissionDenied, "the component %q belongs to another identity than %q", hello.Name, identity)
	case known && hello.Attempt <= c.attempt:
		return nil, rpc.Errorf(rpc.Aborted, "the client has attached again since")
	case known:
		return c, nil
	case returning && (!c.restored || hello.Since <= c.since):
		// After a restart, a client can be back sooner than the one that had replaced it.
		return nil, nil
	default:
		if c.stream != nil {
			c.stream.replaced = true
		}
		if d.release(c); returning {
			d.forget(c)
		}
		c = d.byName[hello.Name]
	}
	if c != nil {
		delete(d.byClient, c.client)
	} else if len(d.byClient) >= d.Limits.Components {
		return nil, rpc.Errorf(rpc.ResourceExhausted, "the dispatcher has its limit of %d components", d.Limits.Components)
	} else {
		c = &component{name: hello.Name, identity: identity, named: map[string]*subscription{}}
	}
	c.session = session{
		client: hello.Client, stay: sched.CurrentHost().Uint64(), since: hello.Since, restored: returning,
		claimed: map[uint64]*subscription{},
	}
	d.byClient[c.client] = c
	if c.name != "" {
		d.byName[c.name] = c
	}
	return c, nil
}

// durable reports whether c's subscriptions outlast its client.
func (d *Dispatcher) durable(c *component) bool {
	return d.Keep && c.name != "" && len(c.named) > c.workers
}

// release notes that c's client has closed or been replaced, and will not come back.
func (d *Dispatcher) release(c *component) {
	c.dropStream()
	if d.dismissWorkers(c); !d.durable(c) {
		d.forget(c)
	}
	for s := range c.subscriptions.All() {
		s.unclaim()
	}
}

// disconnect notes that c's client is gone, and may come back.
func (d *Dispatcher) disconnect(c *component) {
	c.dropStream()
	if !d.Keep {
		for s := range c.subscriptions.All() {
			s.shed(0)
		}
	}
	if !d.durable(c) {
		c.absent.set(d.loop, d.Limits.Absence, func() { d.forget(c) })
	}
}

func (c *component) listening() bool { return c.stream != nil && len(c.claimed) > 0 }

func (c *component) dropStream() {
	if c.listening() {
		c.active = time.Now()
	}
	if c.stream != nil {
		c.stream.wake.Raise()
		c.stream = nil
		c.forfeit()
	}
}

// forfeit takes back the jobs of the component's workers.
func (c *component) forfeit() {
	for s := range c.subscriptions.All() {
		if s.worker != nil {
			s.worker.forfeit()
		}
	}
}

func (d *Dispatcher) forget(c *component) {
	d.leave(c)
	c.absent.stop()
	delete(d.byClient, c.client)
	delete(d.byName, c.name)
}

func (d *Dispatcher) join(c *component) {
	if !c.member && d.IdleTime > 0 {
		d.watchIdle(c)
	}
	c.member = true
}

func (d *Dispatcher) watchIdle(c *component) {
	c.idle.set(d.loop, max(d.IdleTime-time.Since(c.active), pause), func() {
		if c.listening() {
			c.active = time.Now()
		}
		if time.Since(c.active) < d.IdleTime {
			d.watchIdle(c)
			return
		}
		if d.leave(c); c.stream == nil {
			d.disconnect(c)
		}
	})
}

func (d *Dispatcher) leave(c *component) {
	for s := range c.subscriptions.All() {
		d.noteDiscard(s)
		d.remove(s)
	}
	c.member = false
	c.idle.stop()
}

// An alarm runs a function on a loop after a time, unless it is stopped or set again.
type alarm struct{ cancel context.CancelFunc }

func (a *alarm) set(l *loop.Loop, after time.Duration, f func()) {
	a.stop()
	ctx, cancel := context.WithCancel(context.Background())
	a.cancel = cancel
	opaque.Open(l).GoDetached(func(context.Context) {
		if loop.Sleep(ctx, after) == nil && ctx.Err() == nil {
			f()
		}
	})
}

func (a *alarm) stop() {
	if a.cancel != nil {
		a.cancel()
	}
}
