package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A ledger follows a node's one-way calls until each is acknowledged or reported.
type ledger struct {
	mu     sync.Mutex // guards every account of the node
	serial uint64
	all    Account

	flushingHandlers atomic.Int64 // nothing else makes a handler wait for a one-way call that is queued
}

// An Account is what Flush covers for a node, a peer or a group.
type Account struct {
	open    int
	flushes []*flush
	// unflushed has the outcomes that no Flush was waiting for.
	unflushed outcomes
}

type outcomes struct {
	started, refused, unknown int
	first                     []error
}

type oneWay struct {
	Call
	serial   uint64
	accounts [3]*Account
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
func (r Request) Send(ctx context.Context) error {
	return r.send(ctx, 1, r.Route.oneWays, sched.CurrentLoop() == nil)
}

// SendShared is Send for one of several calls that share a body. It never waits, and counts in the given account too.
func (r Request) SendShared(ctx context.Context, sharers int, also *Account) error {
	return r.send(ctx, sharers, also, false)
}

func (r Request) send(ctx context.Context, sharers int, also *Account, blocks bool) error {
	l := &r.Route.node.oneWays
	call, _ := spareOneWays.Get().(*oneWay)
	call.accounts = [...]*Account{&l.all, also, nil}
	call.sharers, call.receiver, call.watcher = int32(sharers), call, nobodyWatches
	if p := r.Route.peer; p != nil {
		call.accounts[2] = &p.oneWays
	}
	// These are the steps of Start. The call enters the ledger only once no interceptor can panic.
	err := r.prepare(ctx, &call.Call)
	if err == nil {
		l.enter(call)
		err = r.Route.dispatch(&call.Call, blocks)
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
	c.reply.Release()
	if o.serial == 0 {
		return
	}
	if c.err != nil && !o.rejected {
		c.node.undelivered(c.From(), c.method, c.err)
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
func (a *Account) settle(o *oneWay) {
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
	case o.err.Unstarted:
		s.refused++
	default:
		s.unknown++
	}
	if len(s.first) < status.MaxListed {
		s.first = append(s.first, fmt.Errorf("%s to %s: %w", o.method.fullName, o.From().Addr, o.err))
	}
}

func (s *outcomes) merge(other outcomes) {
	s.started += other.started
	s.refused += other.refused
	s.unknown += other.unknown
	s.first = append(s.first, other.first[:min(len(other.first), status.MaxListed-len(s.first))]...)
}

// report sums up the failures. It is NotExecuted only if the whole batch was.
func (s *outcomes) report() error {
	lost := s.refused + s.unknown
	if lost == 0 {
		return nil
	}
	text := fmt.Sprintf("%d one-way calls were not executed and %d have an unknown outcome", s.refused, s.unknown) + status.List(s.first, lost)
	return status.Summary(status.CodeOf(s.first[0]), text, s.started+s.unknown == 0, s.first)
}

func (n *Node) undelivered(to Member, m *Method, err *status.Error) {
	if hook := n.config.Undelivered; hook != nil {
		n.loop.Post(sched.Func(func() { hook(to, m.fullName, err) }))
		return
	}
	n.Warn("rpcgen: a one-way call was not acknowledged", "method", m.fullName, "peer", to.Addr, "not_executed", err.Unstarted, "error", err)
}

// flush waits for the account's calls that are open now, and reports its failures.
func (l *ledger) flush(ctx context.Context, a *Account) error {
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
			return status.Errorf(status.CodeOf(waitErr), "%d one-way calls are not acknowledged yet: %w", f.remaining, waitErr)
		}
	}
	return f.outcomes.report()
}

// Flush covers every one-way call of the node.
func (n *Node) Flush(ctx context.Context) error { return n.oneWays.flush(ctx, &n.oneWays.all) }

// Flush covers the one-way calls to the peer, broadcasts included.
func (p *Peer) Flush(ctx context.Context) error { return p.lock.node.oneWays.flush(ctx, &p.oneWays) }

// FlushAccount covers the one-way calls that count in a.
func (n *Node) FlushAccount(ctx context.Context, a *Account) error { return n.oneWays.flush(ctx, a) }

// AwaitingAcknowledgements is the reason that Flush gives for its wait. A
// simulator that sees it knows that the timing of acknowledgements matters.
const AwaitingAcknowledgements = "one-way calls to be acknowledged"
