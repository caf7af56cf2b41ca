package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A ledger follows a node's one-way calls until each is acknowledged or reported.
type ledger struct {
	mu     sync.Mutex // guards every account of the node
	serial uint64
	all    account

	flushingHandlers atomic.Int64 // nothing else makes a handler wait for a one-way call that is queued
}

// An account is what Flush covers for a node, a peer or a group.
type account struct {
	open    int
	flushes []*flush
	// unflushed has the outcomes that no Flush was waiting for.
	unflushed outcomes
}

type outcomes struct {
	started, refused, unknown int
	first                     []error
}

const maxListedErrors = 8

type oneWay struct {
	Call
	serial   uint64
	accounts [3]*account
	// rejected means that the stub itself returned the error.
	rejected bool
}

var spareOneWays = sync.Pool{New: func() any { return new(oneWay) }}

type flush struct {
	through   uint64
	remaining int
	outcomes  outcomes
	settled   sched.Cond
}

// Send queues a one-way call, which from then on ignores ctx's cancellation.
func (o Outgoing) Send(ctx context.Context) error {
	return o.send(ctx, 1, o.Route.group, sched.CurrentLoop() == nil)
}

func (o Outgoing) send(ctx context.Context, sharers int, via *Group, block bool) error {
	r := o.Route
	l := &r.node.oneWays
	call, _ := spareOneWays.Get().(*oneWay)
	call.accounts[0] = &l.all
	call.sharers, call.receiver = int32(sharers), call
	if r.peer != nil {
		call.accounts[1] = &r.peer.oneWays
	}
	if via != nil {
		call.accounts[2] = &via.oneWays
	}
	err := o.prepare(ctx, &call.Call)
	if err == nil {
		l.enter(call)
		err = r.dispatch(&call.Call, block)
	}
	if err != nil {
		call.rejected = true
		call.fail(err)
		return err
	}
	return nil
}

func (l *ledger) enter(o *oneWay) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serial++
	o.serial = l.serial
	for _, a := range o.accounts {
		if a != nil {
			a.open++
		}
	}
}

func (o *oneWay) recycle() {
	*o = oneWay{}
	spareOneWays.Put(o)
}

func (o *oneWay) Receive(c *Call) {
	defer o.recycle()
	c.reply.release()
	if o.serial == 0 {
		return
	}
	if c.err != nil && !o.rejected {
		c.node.undelivered(c.from(), c.method, c.err)
	}
	l := &c.node.oneWays
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range o.accounts {
		if a != nil {
			a.settle(o)
		}
	}
}

// settle tells every Flush that waits for o, or else the next one.
func (a *account) settle(o *oneWay) {
	a.open--
	awaited := false
	for _, f := range a.flushes {
		if o.serial <= f.through {
			awaited = true
			f.outcomes.add(o)
			if f.remaining--; f.remaining == 0 {
				f.settled.Broadcast()
			}
		}
	}
	if !awaited {
		a.unflushed.add(o)
	}
}

func (s *outcomes) add(o *oneWay) {
	switch {
	case o.rejected:
		return
	case o.err == nil:
		s.started++
		return
	case o.err.unstarted:
		s.refused++
	default:
		s.unknown++
	}
	if len(s.first) < maxListedErrors {
		s.first = append(s.first, fmt.Errorf("%s to %s: %w", o.method.fullName, o.from().Addr, o.err))
	}
}

func (s *outcomes) merge(other outcomes) {
	s.started += other.started
	s.refused += other.refused
	s.unknown += other.unknown
	s.first = append(s.first, other.first[:min(len(other.first), maxListedErrors-len(s.first))]...)
}

// report sums up the failures. It is NotExecuted only if the whole batch was.
func (s *outcomes) report() error {
	lost := s.refused + s.unknown
	if lost == 0 {
		return nil
	}
	text := fmt.Sprintf("%d one-way calls were not executed and %d have an unknown outcome", s.refused, s.unknown) + listErrors(s.first, lost)
	return summary(CodeOf(s.first[0]), text, s.started+s.unknown == 0, s.first)
}

func (n *Node) undelivered(to Member, m *Method, err *Error) {
	if hook := n.config.Undelivered; hook != nil {
		n.loop.Post(sched.Func(func() { hook(to, m.fullName, err) }))
		return
	}
	n.Warn("rpcgen: a one-way call was not acknowledged", "method", m.fullName, "peer", to.Addr, "not_executed", err.unstarted, "error", err)
}

// flush waits for the account's calls that are open now, and reports its failures.
func (l *ledger) flush(ctx context.Context, a *account) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := &flush{through: l.serial, remaining: a.open, outcomes: a.unflushed}
	a.unflushed = outcomes{}
	if a.open > 0 {
		if runningHandler(ctx) != nil {
			l.flushingHandlers.Add(1)
			defer l.flushingHandlers.Add(-1)
		}
		a.flushes = append(a.flushes, f)
		waitErr := f.settled.Wait(ctx, &l.mu, AwaitingAcknowledgements)
		a.flushes = slices.DeleteFunc(a.flushes, func(other *flush) bool { return other == f })
		if f.remaining > 0 {
			a.unflushed.merge(f.outcomes)
			return Errorf(CodeOf(waitErr), "%d one-way calls are not acknowledged yet: %w", f.remaining, waitErr)
		}
	}
	return f.outcomes.report()
}

// listErrors spells out the first of total errors, to follow a summary.
func listErrors(errs []error, total int) (text string) {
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
func (n *Node) Flush(ctx context.Context) error { return n.oneWays.flush(ctx, &n.oneWays.all) }

// Flush covers the one-way calls to the peer, broadcasts included.
func (p *Peer) Flush(ctx context.Context) error { return p.link.node.oneWays.flush(ctx, &p.oneWays) }

// Flush covers the one-way calls made through the group.
func (g *Group) Flush(ctx context.Context) error { return g.route.node.oneWays.flush(ctx, &g.oneWays) }
