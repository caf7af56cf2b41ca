package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A ledger follows a node's one-way calls until each is acknowledged or reported.
type ledger struct {
	mu      sync.Mutex
	open    ring.List[oneWay]
	serial  uint64
	flushes []*flush
	losses  losses
}

// losses are the failures that a node's, peer's or group's next Flush reports.
// The ledger's mutex guards them.
type losses struct {
	count, unknown int
	first          []error
}

const maxListedErrors = 8

type oneWay struct {
	Call
	link   ring.Link[oneWay]
	serial uint64
	scopes [3]*losses
	// rejected means that the stub itself returned the error.
	rejected bool
}

type flush struct {
	scope     *losses
	through   uint64
	remaining int
	settled   sched.Signal
}

func (f *flush) covers(o *oneWay) bool {
	return o.serial <= f.through && slices.Contains(o.scopes[:], f.scope)
}

// Send queues a one-way call, which from then on ignores ctx's cancellation.
func (r *Route) Send(ctx context.Context, m *Method, body *Buffer, encodeErr error) error {
	return r.send(ctx, request{method: m, body: body}, encodeErr, r.group, sched.CurrentLoop() == nil)
}

func (r *Route) send(ctx context.Context, req request, encodeErr error, via *Group, block bool) error {
	l := &r.node.oneWays
	o := &oneWay{scopes: [3]*losses{&l.losses}}
	o.request, o.receiver = req, o
	if r.peer != nil {
		o.scopes[1] = &r.peer.losses
	}
	if via != nil {
		o.scopes[2] = &via.losses
	}
	l.mu.Lock()
	l.serial++
	o.serial = l.serial
	l.open.Push(&o.link, o)
	l.mu.Unlock()
	if err := r.launch(ctx, &o.Call, encodeErr, launch{block: block}); err != nil {
		o.rejected = true
		o.fail(err)
		return err
	}
	return nil
}

func (o *oneWay) Receive(c *Call) {
	n := c.node
	c.reply.release()
	lost := c.err != nil && !o.rejected
	if lost {
		n.undelivered(c.from(), c.method, c.err)
	}
	l := &n.oneWays
	l.mu.Lock()
	defer l.mu.Unlock()
	o.link.Remove()
	for _, scope := range o.scopes {
		if lost && scope != nil {
			scope.add(c)
		}
	}
	for _, f := range l.flushes {
		if f.covers(o) {
			if f.remaining--; f.remaining == 0 {
				f.settled.Raise()
			}
		}
	}
}

func (s *losses) add(c *Call) {
	s.count++
	if !c.err.unstarted {
		s.unknown++
	}
	if len(s.first) < maxListedErrors {
		s.first = append(s.first, fmt.Errorf("%s to %s: %w", c.method.fullName, c.from().Addr, c.err))
	}
}

func (n *Node) undelivered(to Member, m *Method, err *Error) {
	if hook := n.config.Undelivered; hook != nil {
		n.loop.Post(sched.Func(func() { hook(to, m.fullName, err) }))
		return
	}
	n.warn("rpcgen: a one-way call was not acknowledged", "method", m.fullName, "to", to.Addr, "not_executed", err.unstarted, "error", err)
}

// flush waits for the calls in scope that are open now, and reports its losses.
func (l *ledger) flush(ctx context.Context, scope *losses) error {
	l.mu.Lock()
	f := &flush{scope: scope, through: l.serial}
	for o := range l.open.All() {
		if f.covers(o) {
			f.remaining++
		}
	}
	waiting := f.remaining > 0
	if waiting {
		l.flushes = append(l.flushes, f)
	}
	l.mu.Unlock()
	if waiting {
		err := f.settled.Wait(ctx, "one-way calls to be acknowledged")
		l.mu.Lock()
		l.flushes = slices.DeleteFunc(l.flushes, func(other *flush) bool { return other == f })
		remaining := f.remaining
		l.mu.Unlock()
		if err != nil && remaining > 0 {
			return Errorf(CodeOf(err), "%d one-way calls are not acknowledged yet: %w", remaining, err)
		}
	}
	return l.report(scope)
}

// report returns and clears scope's losses.
func (l *ledger) report(scope *losses) error {
	l.mu.Lock()
	lost := *scope
	*scope = losses{}
	l.mu.Unlock()
	if lost.count == 0 {
		return nil
	}
	text := fmt.Sprintf("%d one-way calls were not executed and %d have an unknown outcome", lost.count-lost.unknown, lost.unknown)
	return Summary(CodeOf(lost.first[0]), text+List(lost.first, lost.count), lost.unknown == 0, lost.first)
}

// List spells out the first of total errors, to follow a summary.
func List(errs []error, total int) (text string) {
	errs = errs[:min(len(errs), maxListedErrors)]
	for _, err := range errs {
		text += "; " + err.Error()
	}
	if total > len(errs) {
		text += fmt.Sprintf("; and %d more", total-len(errs))
	}
	return text
}

// Flush covers every one-way call of the node.
func (n *Node) Flush(ctx context.Context) error { return n.oneWays.flush(ctx, &n.oneWays.losses) }

// Flush covers the one-way calls to the peer, broadcasts included.
func (p *Peer) Flush(ctx context.Context) error { return p.link.node.oneWays.flush(ctx, &p.losses) }

// Flush covers the one-way calls made through the group.
func (g *Group) Flush(ctx context.Context) error { return g.route.node.oneWays.flush(ctx, &g.losses) }

// Flushing reports whether anything waits for the acknowledgement of a one-way call.
func (n *Node) Flushing() bool {
	n.oneWays.mu.Lock()
	defer n.oneWays.mu.Unlock()
	return len(n.oneWays.flushes) > 0
}
