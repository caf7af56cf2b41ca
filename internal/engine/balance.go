package engine

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// patience is how long a call waits for one member's connection while
	// another member has one.
	patience = 250 * time.Millisecond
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
	group *Group
	hedge time.Duration
	move  waitMode // for an attempt that replaces a failed one
	request
	observation *Observation // nil without telemetry

	mu sync.Mutex
	// outer is nil once it has its outcome.
	outer                   *Call
	attempts                []*Call // that have reached their peer and not finished
	pending                 int     // those, and the ones on their way
	tried                   []*Peer
	since                   uint64 // Node.epochs at the start: a member that failed a dial after it is as good as tried
	starts                  int    // attempts that failed and may have started
	failed                  *Call  // the attempt whose error says most
	aborted                 *Error
	stopHedge, stopPatience func() bool
}

var (
	errNoMembers = refusal(Unavailable, "the group has no members")
	errNoneUp    = refusal(Unavailable, "cannot connect to any member of the group")
)

// balance is Peer.enqueue for a group.
func (g *Group) balance(c *Call, hedge time.Duration, block bool) *Error {
	b := &balancer{group: g, request: c.request, outer: c, pending: 1, since: c.node.epochs.Load()}
	b.movable = true
	b.observation, _ = c.receiver.(*Observation)
	if c.method.Idempotent && c.stream == nil {
		b.hedge = hedge
	}
	g.retries.earn()
	if !g.dialled.Load() && !g.dialled.Swap(true) {
		// Each will have its turn, and meanwhile gives a slow one's calls somewhere to go.
		for _, p := range g.Members() {
			p.revive()
		}
	}
	c.body, c.balancer = nil, b
	mode := cannotWait
	if block {
		mode, b.move = couldWait, overfill
	}
	err := b.try(mode)
	if err != nil && err.code == ResourceExhausted && block {
		b.mu.Lock()
		b.tried = nil
		b.mu.Unlock()
		err = b.try(willWait)
	}
	if err != nil {
		c.body, c.balancer = b.body, nil
	}
	return err
}

// pick returns the next healthy member that has not been tried, or failing
// that, and unless choosy, a troubled one or else a stuck one.
func (b *balancer) pick(choosy bool, full []*Peer) (fallback *Peer) {
	members := b.group.Members()
	if len(members) == 0 {
		return nil
	}
	var stuck *Peer
	first := b.group.turn.Add(1) - 1
	for i := range uint64(len(members)) {
		p := members[(first+i)%uint64(len(members))]
		switch {
		case slices.Contains(b.tried, p), slices.Contains(full, p):
		case p.isStuck(b.method):
			if !choosy {
				stuck = cmp.Or(stuck, p)
			}
		case p.health.Load() != troubled:
			// Skipping the turns that were passed over keeps the shares even.
			b.group.turn.Add(i)
			return p
		case p.failedAt.Load() <= b.since:
			p.revive()
			if fallback == nil && !choosy {
				fallback = p
			}
		}
	}
	return cmp.Or(fallback, stuck)
}

// try hands an attempt to the first member that takes it. The caller has
// counted it in pending.
func (b *balancer) try(mode waitMode) *Error {
	var (
		err  *Error
		full []*Peer // passed over for now; the call may yet have to move to one of them
	)
	for {
		b.mu.Lock()
		var p *Peer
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
		attempt := &Call{request: b.request, receiver: b, peer: p}
		// A stream's requests cannot be sent again.
		attempt.avoidsStuck = b.method.Shape <= ServerStream && !p.isStuck(b.method)
		b.attempts = append(b.attempts, attempt)
		b.body.share()
		b.mu.Unlock()

		b.observation.attempted(p, nil)
		if err = p.enqueue(attempt, mode); err == nil {
			b.launched(attempt)
			return nil
		}
		b.observation.attempted(p, err)
		attempt.body.release()
		b.mu.Lock()
		b.forget(attempt)
		if mode == couldWait && err.code == ResourceExhausted {
			b.tried, full = slices.DeleteFunc(b.tried, func(tried *Peer) bool { return tried == p }), append(full, p)
		}
		b.mu.Unlock()
		if !worthMoving(err) {
			return err
		}
	}
}

func (b *balancer) forget(attempt *Call) {
	b.attempts = slices.DeleteFunc(b.attempts, func(c *Call) bool { return c == attempt })
}

// launched catches up with what happened while the attempt was on its way.
func (b *balancer) launched(attempt *Call) {
	b.mu.Lock()
	aborted := b.aborted
	if aborted == nil && b.hedge > 0 && b.stopHedge == nil {
		b.stopHedge = b.node.host.AfterFunc(b.hedge, b.sendHedge)
	}
	if attempt.peer.health.Load() != connected {
		b.bePatient()
	}
	b.mu.Unlock()
	if aborted != nil {
		attempt.abandon(aborted)
	}
}

func (b *balancer) bePatient() {
	if b.aborted == nil && b.stopPatience == nil {
		b.stopPatience = b.node.host.AfterFunc(patience, b.losePatience)
	}
}

// losePatience moves a call that still waits for a connection to a member that
// has one, or else sets all the others dialling.
func (b *balancer) losePatience() {
	b.mu.Lock()
	b.stopPatience = nil
	attempts := slices.Clone(b.attempts)
	others := slices.DeleteFunc(slices.Clone(b.group.Members()), func(p *Peer) bool { return slices.Contains(b.tried, p) })
	b.mu.Unlock()
	elsewhere := slices.ContainsFunc(others, func(p *Peer) bool { return p.health.Load() == connected })
	for _, attempt := range attempts {
		if !attempt.lagging() {
			continue
		}
		for _, p := range others {
			if p.health.Load() != connected && p.failedAt.Load() <= b.since {
				p.revive()
			}
		}
		b.mu.Lock()
		b.bePatient()
		if elsewhere {
			// It was only slow, and may yet be the one to take the call.
			b.tried = slices.DeleteFunc(b.tried, func(p *Peer) bool { return p == attempt.peer })
		}
		b.mu.Unlock()
		if elsewhere {
			attempt.withdraw()
		}
	}
}

// lagging reports whether the call waits for a connection, and if so marks its peer.
func (c *Call) lagging() bool {
	p := c.peer
	p.link.lock()
	defer p.link.unlock()
	waiting := c.queue == &p.backlog
	if waiting {
		p.health.Store(troubled)
	}
	return waiting
}

// withdraw fails the call, unless it has been sent by now.
func (c *Call) withdraw() {
	c.peer.link.lock()
	defer c.peer.link.unlock()
	if c.state == callQueued {
		c.abandonLocked(Errorf(Unavailable, "%s is slow to connect", c.peer.addr))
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
		b.again(cannotWait)
	}
}

// again makes a further attempt, which the caller has counted in pending.
func (b *balancer) again(mode waitMode) {
	if b.try(mode) != nil {
		b.mu.Lock()
		b.pending--
		b.concludeIfIdle()
	}
}

// worthMoving reports whether another member might take what this one refused.
func worthMoving(err *Error) bool {
	switch err.code {
	case Unavailable, ResourceExhausted, Unimplemented, FailedPrecondition, Unauthenticated:
		return err.unstarted
	}
	return false
}

// Receive takes an attempt's outcome.
func (b *balancer) Receive(attempt *Call) {
	if attempt.err != nil {
		b.observation.attempted(attempt.peer, attempt.err)
	}
	b.mu.Lock()
	b.forget(attempt)
	err := attempt.err
	if b.outer == nil {
		b.mu.Unlock()
		attempt.reply.release()
		return
	}
	// An answer from a handler settles the call, unless it says to try elsewhere.
	if err == nil || !err.unstarted && err.code != Unavailable {
		b.conclude(attempt)
		return
	}
	if !err.unstarted {
		b.starts++
	}
	if b.failed == nil || b.failed.err.unstarted {
		b.failed = attempt
	}
	if attempt.avoidsStuck && err.unstarted && attempt.peer.isStuck(b.method) {
		// It stays the last resort.
		b.tried = slices.DeleteFunc(b.tried, func(p *Peer) bool { return p == attempt.peer })
	}
	retry := !err.unstarted && b.method.Idempotent && b.starts < maxStarts && b.group.retries.spend()
	if b.aborted == nil && (retry || worthMoving(err)) && (b.stream == nil || b.stream.rewind()) {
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

var errOutrun = Errorf(Canceled, "another member answered first")

func (b *balancer) conclude(decisive *Call) {
	c, losers := b.outer, b.attempts
	b.outer, b.attempts = nil, nil
	if b.aborted == nil {
		b.aborted = errOutrun
	}
	stopAll(b.stopHedge, b.stopPatience)
	b.body.release()
	b.mu.Unlock()
	for _, loser := range losers {
		loser.abandon(errOutrun)
	}
	c.peer, c.conn = decisive.peer, decisive.conn
	c.reply, c.err, c.replyMetadata = decisive.reply, decisive.err, decisive.replyMetadata
	c.complete()
}

func (b *balancer) abandon(err *Error) {
	b.mu.Lock()
	if b.aborted == nil {
		b.aborted = err
	}
	attempts := slices.Clone(b.attempts)
	b.mu.Unlock()
	for _, attempt := range attempts {
		attempt.abandon(err)
	}
}
