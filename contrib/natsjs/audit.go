package natsjs

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// refusalTime is how long a reader retries when the server refuses it a consumer. By then
// those of a crashed client, which may have used up the server's limit, have expired.
const refusalTime = consumerLife + standTime + requestTimeout

// errNeedsBudget starts an audit again, with more of the budget.
var errNeedsBudget = errors.New("the audit needs more of the budget")

// auditOrStop audits, and ends the subscription if the server keeps refusing it a feed.
func (r *reader) auditOrStop() {
	err := r.audit()
	if !refusesFeed(err) {
		r.refused = time.Time{}
		return
	}
	if r.refused.IsZero() {
		r.refused = time.Now()
	}
	if rpc.CodeOf(err) == rpc.FailedPrecondition || time.Since(r.refused) > refusalTime {
		r.stop(withCode("reading the stream", err))
	}
}

// audit compares the reader's place with the stream, and sees to it that there is a working feed.
func (r *reader) audit() error {
	r.mu.Lock()
	asked := len(r.barriers)
	r.mu.Unlock()
	goal, err := r.inspect(asked > 0)
	for errors.Is(err, errNeedsBudget) {
		goal, err = r.inspect(asked > 0)
	}
	r.failing = err != nil
	r.due = time.Now().Add(auditInterval)
	r.timer.Reset(auditInterval)
	if err != nil {
		r.auditWithin(auditSoon)
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range min(asked, len(r.barriers)) {
		r.barriers[i].goal = min(r.barriers[i].goal, goal)
	}
	return nil
}

// inspect makes an audit's requests, within the budget. It returns the sequence number that
// the reader has to get to. Unless exact is set, that may be too low while events are arriving.
func (r *reader) inspect(exact bool) (goal uint64, err error) {
	s := r.client.store
	r.reserved = s.budget.auditCost()
	if err := s.budget.auditing.Acquire(r.ctx, int64(r.reserved)); err != nil {
		return 0, err
	}
	defer s.budget.auditing.Release(int64(r.reserved))
	err = s.try(r.ctx, func(ctx context.Context) (err error) {
		if goal, err = r.compare(ctx, exact); err != nil {
			return err
		}
		return r.ensureFeed(ctx, goal)
	})
	return goal, err
}

// lookUp makes a request for one event of a stream. The server sends all of the event.
func (r *reader) lookUp(in *jetstream.StreamState, request func() (*jetstream.RawStreamMsg, error)) (*jetstream.RawStreamMsg, error) {
	budget := r.client.store.budget
	if budget.noteEvent(int(in.Bytes / max(in.Msgs, 1))); budget.auditCost() > 2*r.reserved {
		return nil, errNeedsBudget
	}
	m, err := request()
	if err == nil {
		budget.noteEvent(len(m.Data))
	}
	return m, err
}

// compare reports what the stream has dropped, and returns how far there is to read.
func (r *reader) compare(ctx context.Context, exact bool) (goal uint64, err error) {
	s, l := r.client.store, &r.ledger
	info, err := r.refresh(ctx)
	if err != nil {
		return 0, err
	}
	if l.cursor >= info.State.LastSeq || !exact && r.feed != nil && r.feed.busy() {
		return l.cursor, nil
	}
	last, err := r.lookUp(&info.State, func() (*jetstream.RawStreamMsg, error) {
		return s.events.GetLastMsgForSubject(ctx, s.topicSubject(l.pattern()))
	})
	if err == nil && last.Sequence > l.cursor {
		return last.Sequence, nil
	} else if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, err
	}
	// The rest is of other topics. Passing it now keeps its end from looking like a loss.
	r.mu.Lock()
	l.pass(newestOf(info))
	r.mu.Unlock()
	r.changed()
	_, err = r.refresh(ctx)
	return l.cursor, err
}

// refresh fetches the state of the stream, and accounts for it.
func (r *reader) refresh(ctx context.Context) (*jetstream.StreamInfo, error) {
	s, newest := r.client.store, r.ledger.Newest
	info, err := s.events.Info(ctx)
	if err != nil {
		return nil, err
	}
	// A server can restart without its newest events. With replicas, a lower last number
	// proves nothing, because the replica that answered may just be behind.
	rewound := info.State.LastSeq < newest.Sequence && info.Config.Replicas == 1
	reconnects := s.conn.Stats().Reconnects
	if !rewound && newest.Sequence > 0 && (r.feed == nil || reconnects != r.reconnects) {
		m, err := r.lookUp(&info.State, func() (*jetstream.RawStreamMsg, error) { return s.events.GetMsg(ctx, newest.Sequence) })
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, err
		}
		rewound = err == nil && m.Time.UnixNano() > newest.Stored
	}
	r.account(info, rewound, reconnects)
	return info, nil
}

// account reports a loss if the stream has been replaced or rewound, or has dropped unread
// events. The state was fetched after the reader last moved.
func (r *reader) account(info *jetstream.StreamInfo, rewound bool, reconnects uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l, state := &r.ledger, &info.State
	if r.ctx.Err() != nil {
		return
	}
	lost := true
	switch {
	case identityOf(info) != l.Stream:
		l.restart(identityOf(info), 0)
		r.missed = 0
	case rewound:
		l.restart(l.Stream, min(l.cursor, state.LastSeq))
		r.missed = 0
	default:
		lost = false
	}
	if lost || reconnects != r.reconnects {
		r.closeFeed()
	}
	if state.FirstSeq > l.Checked+1 {
		lost = true
		l.advance(max(l.cursor, state.FirstSeq-1))
	}
	if lost {
		r.inbox.Lose(events.Loss{Unknown: true})
	}
	if lost || l.Checked != l.cursor {
		l.Checked = l.cursor
		r.changed()
	}
	if reconnects != r.reconnects {
		if r.reconnects = reconnects; r.client.kept() {
			r.inbox.Reoffer()
		} else {
			r.missed = state.LastSeq
		}
	}
}

func (r *reader) ensureFeed(ctx context.Context, goal uint64) (err error) {
	pattern := r.ledger.pattern()
	if r.next != nil || r.ledger.cursor >= goal || r.feed != nil && r.feed.busy() {
		r.progress = time.Now() // Nothing is overdue.
	}
	if r.feed != nil && (r.feed.pattern != pattern || time.Since(r.progress) > requestTimeout) {
		r.closeFeed()
	}
	if r.feed == nil && r.next == nil {
		r.feed, err = r.client.store.feeds.open(ctx, r.ctx, pattern, r.ledger.cursor+1)
		r.progress = time.Now()
	}
	return err
}
