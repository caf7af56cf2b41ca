package durable

import (
	"context"
	"errors"
	"strconv"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An attempt tries to make a change under a claim.
type attempt func(ctx context.Context, claim stored.Claim) (stored.Reply, error)

// A slot is where one call at a time leaves its receipt. An attempt needs the version
// that its call found there, so of all the call's attempts only one can take effect.
type slot struct {
	key     string
	version uint64
	// unsettled means that its version is in doubt: its last call was fenced, or was given up and may yet take effect.
	unsettled bool
}

// slots has those of one lease. They are deleted when it has ended.
type slots struct {
	free []*slot
	made int
}

func (s *slots) take(lease string) *slot {
	if last := len(s.free) - 1; last >= 0 {
		taken := s.free[last]
		s.free = s.free[:last]
		return taken
	}
	s.made++
	return &slot{key: keyOf(receipts, lease, strconv.Itoa(s.made))}
}

// settle shuts out the attempts of the slot's last call.
func (s *slot) settle(ctx context.Context, store *batcher, l *lease) error {
	current, err := store.get(ctx, s.key)
	if err != nil {
		return err
	}
	outcome, err := store.commit(ctx, Change{Key: s.key, If: current.Version, Action: Put}, Change{Key: l.key(), If: Present})
	if err == nil && len(outcome.Unmet) > 0 {
		err = rpc.Errorf(rpc.Unavailable, "the member's lease or its receipts have changed")
	}
	s.version, s.unsettled = outcome.Version, err != nil
	return err
}

// patienceInLeases bounds the retries of a call that has no deadline.
const patienceInLeases = 12

// retry makes attempts until one is done or fenced, or fails for good. It sets claim.Retry once one may have been carried out.
func (m *Member) retry(ctx context.Context, claim *stored.Claim, try attempt) (stored.Reply, error) {
	var obstacle error // what the last attempt met
	for pause := m.backoff(); ; {
		reply, err := try(ctx, *claim)
		if err == nil && reply.Verdict != stored.Moved {
			return reply, nil
		}
		if err != nil && !isUnattempted(err) && !rpc.NotExecuted(err) {
			claim.Retry = true
		}
		switch code := rpc.CodeOf(err); {
		case err == nil:
			obstacle = unattempted{errors.New("the members disagree on the key's owner")}
		// A member refuses calls while it starts or stops, and lacks a new method until it is upgraded.
		case code == rpc.Unavailable || code == rpc.Unimplemented || code == rpc.Canceled && ctx.Err() == nil:
			obstacle = err
		// An attempt that was cut short has probably met the same as the last, if that got as far.
		case code != rpc.Canceled && code != rpc.DeadlineExceeded || obstacle == nil || isUnattempted(obstacle):
			return reply, err
		}
		m.roster.refresh()
		if ended := m.roster.changed.wait(ctx, pause()); ended != nil {
			return reply, rpc.Errorf(rpc.CodeOf(ended), "%w, after: %v", ended, obstacle)
		}
	}
}

// once makes a change exactly once, however many attempts that takes, on behalf of
// whoever has ctx. If it fails, the change has not been made unless mayHaveRun. It runs on the node's loop.
func (m *Member) once(ctx context.Context, try attempt) (_ []byte, _ error, mayHaveRun bool) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patienceInLeases*m.config.Lease)
		defer cancel()
	}
	for {
		if err := ctx.Err(); err != nil {
			return nil, err, false
		}
		l, err := m.roster.awaitLease(ctx)
		if err != nil {
			return nil, rpc.Errorf(rpc.CodeOf(err), "%w, while the member had no lease from the store", err), false
		}
		s := l.slots.take(l.id)
		claim := stored.Claim{Key: s.key, Guards: []stored.Guard{l.guard()}}
		t, leading := ctx.Value(termKey{}).(*term)
		if leading {
			claim.Guards = append(claim.Guards, t.guard)
		}
		reply, err := m.retry(ctx, &claim, func(ctx context.Context, claim stored.Claim) (stored.Reply, error) {
			if s.unsettled {
				if m.roster.lease != l {
					return stored.Reply{Verdict: stored.Fenced}, nil
				} else if err := s.settle(ctx, m.store, l); err != nil {
					return stored.Reply{}, unattempted{err}
				}
			}
			claim.Version = s.version
			return try(ctx, claim)
		})
		if code := rpc.CodeOf(err); err != nil && claim.Retry && code != rpc.Canceled && code != rpc.DeadlineExceeded {
			reply, err = m.retry(ctx, &claim, m.failWith(err, s.version))
		}
		done := err == nil && reply.Verdict == stored.Done
		if s.unsettled = s.unsettled || !done && claim.Retry || reply.Verdict == stored.Fenced; done {
			s.version = reply.Version
		}
		l.slots.free = append(l.slots.free, s)
		switch {
		case done:
			value, err := outcomeOf(reply.Entry)
			return value, err, true
		case err != nil:
			return nil, err, claim.Retry
		case leading:
			t.end(errDeposed)
			return nil, errDeposed, claim.Retry
		case claim.Retry:
			return nil, rpc.Errorf(rpc.Unavailable, "the member lost its lease during the call, whose outcome is unknown"), true
		}
		// The lease has run out, and nothing has happened: the call goes on under the next.
		if m.roster.refresh(); m.roster.lease == l {
			_ = m.roster.changed.wait(ctx, m.tick/4)
		}
	}
}

// failWith makes failure a call's outcome, unless it has one: an interceptor may have refused only a retry, or only the reply.
func (m *Member) failWith(failure error, version uint64) attempt {
	return func(ctx context.Context, claim stored.Claim) (stored.Reply, error) {
		claim.Version = version
		reply, _, err := m.perform(ctx, claim, func() ([]Change, stored.Entry, error) { return nil, entryOf(nil, failure), nil })
		return reply, err
	}
}

// unattempted is the error of an attempt that cannot have had an effect.
type unattempted struct{ error }

func (u unattempted) Unwrap() error { return u.error }

func isUnattempted(err error) bool { return errors.As(err, new(unattempted)) }
