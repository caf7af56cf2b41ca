package group

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

const (
	// connectWait is how long a call waits for one member's connection while
	// another member has one.
	connectWait = 250 * time.Millisecond
	// Each call earns a tenth of a retry, and a group can save up maxRetries.
	retryPrice = 10
	maxRetries = 2000
	// maxStarts bounds the attempts of one idempotent call that may have started.
	maxStarts = 3
)

// A retryBudget keeps retries and hedges from multiplying the load of a group
// that is already in trouble.
type retryBudget struct{ spent atomic.Int64 }

func (b *retryBudget) earn() {
	if b.spent.Load() > 0 {
		b.spent.Add(-1)
	}
}

func (b *retryBudget) spend() bool {
	if b.spent.Add(retryPrice) > maxRetries*retryPrice {
		b.spent.Add(-retryPrice)
		return false
	}
	return true
}

// A balancer makes one call to a group out of attempts on its members.
type balancer struct {
	group  *Group
	hedge  time.Duration
	move   engine.WaitMode // for an attempt that replaces a failed one
	method *desc.Method
	stream *engine.Stream

	mu sync.Mutex
	// outer is nil once it has its outcome.
	outer                      *engine.Call
	attempts                   []*engine.Call // that have reached their peer and not finished
	pending                    int            // those, and the ones on their way
	tried                      []*engine.Peer
	since                      uint64       // Node.Epoch at the start: a member that failed a dial after it is as good as tried
	starts                     int          // attempts that failed and may have started
	failed                     *engine.Call // the attempt whose error says most
	aborted                    *status.Error
	stopHedge, stopConnectWait func() bool
}

var (
	errNoMembers = status.Refusal(status.Unavailable, "the group has no members")
	errNoneUp    = status.Refusal(status.Unavailable, "cannot connect to any member of the group")
)

// Dispatch implements engine.Dispatcher.
func (g *Group) Dispatch(c *engine.Call, hedge time.Duration, block bool) *status.Error {
	b := &balancer{group: g, method: c.Method(), stream: c.Stream(), outer: c, pending: 1, since: g.Node().Epoch()}
	if b.method.Idempotent && b.stream == nil {
		b.hedge = hedge
	}
	g.retries.earn()
	if !g.dialled.Load() && !g.dialled.Swap(true) {
		// Each will have its turn, and meanwhile gives a slow one's calls somewhere to go.
		for _, p := range g.Members() {
			p.Revive()
		}
	}
	c.Delegate(b)
	mode := engine.CannotWait
	if block {
		mode, b.move = engine.CouldWait, engine.Overfill
	}
	err := b.try(mode)
	if err != nil && err.Code == status.ResourceExhausted && block {
		b.mu.Lock()
		b.tried = nil
		b.mu.Unlock()
		err = b.try(engine.WillWait)
	}
	if err != nil {
		c.Delegate(nil)
	}
	return err
}

// pick returns the next healthy member that has not been tried, or failing
// that, and unless choosy, a troubled one or else a stuck one.
func (b *balancer) pick(choosy bool, full []*engine.Peer) (fallback *engine.Peer) {
	members := b.group.Members()
	if len(members) == 0 {
		return nil
	}
	var stuck *engine.Peer
	first := b.group.turn.Add(1) - 1
	for i := range uint64(len(members)) {
		p := members[(first+i)%uint64(len(members))]
		switch {
		case slices.Contains(b.tried, p), slices.Contains(full, p):
		case p.IsStuck(b.method):
			if !choosy {
				stuck = cmp.Or(stuck, p)
			}
		case !p.Troubled():
			// Skipping the turns that were passed over keeps the shares even.
			b.group.turn.Add(i)
			return p
		case !p.FailedSince(b.since):
			p.Revive()
			if fallback == nil && !choosy {
				fallback = p
			}
		}
	}
	return cmp.Or(fallback, stuck)
}

// try hands an attempt to the first member that takes it. The caller has
// counted it in pending.
func (b *balancer) try(mode engine.WaitMode) *status.Error {
	var (
		err  *status.Error
		full []*engine.Peer // passed over for now; the call may yet have to move to one of them
	)
	for {
		b.mu.Lock()
		var p *engine.Peer
		if b.outer != nil && b.aborted == nil {
			// Waiting for a healthy member is better than queueing for a troubled one.
			p = b.pick(b.pending > 1 || len(full) > 0, full)
		}
		if p == nil {
			b.mu.Unlock()
			if len(b.group.Members()) == 0 {
				return errNoMembers
			}
			return cmp.Or(err, errNoneUp)
		}
		b.tried = append(b.tried, p)
		// A stream's requests cannot be sent again.
		attempt := b.outer.NewAttempt(p, b, b.method.Shape <= desc.ServerStream && !p.IsStuck(b.method))
		b.attempts = append(b.attempts, attempt)
		b.mu.Unlock()

		if err = attempt.Try(mode); err == nil {
			b.launched(attempt)
			return nil
		}
		b.mu.Lock()
		b.forget(attempt)
		if mode == engine.CouldWait && err.Code == status.ResourceExhausted {
			b.tried, full = slices.DeleteFunc(b.tried, func(tried *engine.Peer) bool { return tried == p }), append(full, p)
		}
		b.mu.Unlock()
		if !worthMoving(err) {
			return err
		}
	}
}

func (b *balancer) forget(attempt *engine.Call) {
	b.attempts = slices.DeleteFunc(b.attempts, func(c *engine.Call) bool { return c == attempt })
}

// launched catches up with what happened while the attempt was on its way.
func (b *balancer) launched(attempt *engine.Call) {
	b.mu.Lock()
	aborted := b.aborted
	if aborted == nil && b.hedge > 0 && b.stopHedge == nil {
		b.stopHedge = b.group.Node().Host().AfterFunc(b.hedge, b.sendHedge)
	}
	if !attempt.Peer().Connected() {
		b.awaitConnection()
	}
	b.mu.Unlock()
	if aborted != nil {
		attempt.Abandon(aborted)
	}
}

func (b *balancer) awaitConnection() {
	if b.aborted == nil && b.stopConnectWait == nil {
		b.stopConnectWait = b.group.Node().Host().AfterFunc(connectWait, b.moveIfLagging)
	}
}

// moveIfLagging moves a call that still waits for a connection to a member that
// has one, or else sets all the others dialling.
func (b *balancer) moveIfLagging() {
	b.mu.Lock()
	b.stopConnectWait = nil
	attempts := slices.Clone(b.attempts)
	others := slices.DeleteFunc(slices.Clone(b.group.Members()), func(p *engine.Peer) bool { return slices.Contains(b.tried, p) })
	b.mu.Unlock()
	elsewhere := slices.ContainsFunc(others, func(p *engine.Peer) bool { return p.Connected() })
	for _, attempt := range attempts {
		if !attempt.Lagging() {
			continue
		}
		for _, p := range others {
			if !p.Connected() && !p.FailedSince(b.since) {
				p.Revive()
			}
		}
		b.mu.Lock()
		b.awaitConnection()
		if elsewhere {
			// It was only slow, and may yet be the one to take the call.
			b.tried = slices.DeleteFunc(b.tried, func(p *engine.Peer) bool { return p == attempt.Peer() })
		}
		b.mu.Unlock()
		if elsewhere {
			attempt.Withdraw()
		}
	}
}

func (b *balancer) sendHedge() {
	b.mu.Lock()
	b.stopHedge = nil
	wanted := b.aborted == nil && b.starts+b.pending < maxStarts && b.group.retries.spend()
	if wanted {
		b.pending++
	}
	b.mu.Unlock()
	if wanted {
		b.again(engine.CannotWait)
	}
}

// again makes a further attempt, which the caller has counted in pending.
func (b *balancer) again(mode engine.WaitMode) {
	if b.try(mode) != nil {
		b.mu.Lock()
		b.pending--
		b.concludeIfIdle()
	}
}

// worthMoving reports whether another member might take what this one refused.
func worthMoving(err *status.Error) bool {
	switch err.Code {
	case status.Unavailable, status.ResourceExhausted, status.Unimplemented, status.FailedPrecondition, status.Unauthenticated:
		return err.Unstarted
	}
	return false
}

// Receive takes an attempt's outcome.
func (b *balancer) Receive(attempt *engine.Call) {
	b.mu.Lock()
	b.forget(attempt)
	err := attempt.Failure()
	if b.outer == nil {
		b.mu.Unlock()
		attempt.Discard()
		return
	}
	// An answer from a handler settles the call, unless it says to try elsewhere.
	if err == nil || !err.Unstarted && err.Code != status.Unavailable {
		b.conclude(attempt)
		return
	}
	if !err.Unstarted {
		b.starts++
	}
	if b.failed == nil || b.failed.Failure().Unstarted {
		b.failed = attempt
	}
	if attempt.AvoidsStuck() && err.Unstarted && attempt.Peer().IsStuck(b.method) {
		// It stays the last resort.
		b.tried = slices.DeleteFunc(b.tried, func(p *engine.Peer) bool { return p == attempt.Peer() })
	}
	retry := !err.Unstarted && b.method.Idempotent && b.starts < maxStarts && b.group.retries.spend()
	if b.aborted == nil && (retry || worthMoving(err)) && (b.stream == nil || b.stream.Rewind()) {
		b.mu.Unlock()
		b.again(b.move)
		return
	}
	b.pending--
	b.concludeIfIdle()
}

// concludeIfIdle and conclude unlock b.mu.
func (b *balancer) concludeIfIdle() {
	if b.pending > 0 || b.outer == nil {
		b.mu.Unlock()
		return
	}
	b.conclude(b.failed)
}

var errOutrun = status.Errorf(status.Canceled, "another member answered first")

func (b *balancer) conclude(decisive *engine.Call) {
	c, losers := b.outer, b.attempts
	b.outer, b.attempts = nil, nil
	if b.aborted == nil {
		b.aborted = errOutrun
	}
	sched.StopAll(b.stopHedge, b.stopConnectWait)
	b.mu.Unlock()
	for _, loser := range losers {
		loser.Abandon(errOutrun)
	}
	c.Conclude(decisive)
}

// Abandon implements engine.Abandoner.
func (b *balancer) Abandon(err *status.Error) {
	b.mu.Lock()
	if b.aborted == nil {
		b.aborted = err
	}
	attempts := slices.Clone(b.attempts)
	b.mu.Unlock()
	for _, attempt := range attempts {
		attempt.Abandon(err)
	}
}
