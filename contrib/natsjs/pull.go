package natsjs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/internal/events"
)

// errCrowded ends a fetch whose events are meant for pulls that came before it.
var errCrowded = errors.New("other pulls are waiting")

// A pull is one request to a queue's consumer. It has a NATS subscription of its own, because
// an event does not say which pull it answers, and because that is how a pull is withdrawn.
type pull struct {
	subscription *nats.Subscription
	answers      chan *nats.Msg
	left         pullRequest
	got          []*nats.Msg
	// ended is set with the last answer. tooLarge says that the next event did not fit.
	ended, tooLarge bool
	err             error
}

// ask sends a pull request, whose answers go to inbox.
func (s *store) ask(stream, consumer, inbox string, request pullRequest) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return s.conn.PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.MSG.NEXT."+stream+"."+consumer, inbox, body)
}

func (s *store) startPull(from *jetstream.ConsumerInfo, request pullRequest) (_ *pull, err error) {
	p := &pull{answers: make(chan *nats.Msg, request.Batch+1), left: request}
	if p.subscription, err = s.conn.ChanSubscribe(s.conn.NewInbox(), p.answers); err != nil {
		return nil, err
	}
	if err := s.ask(from.Stream, from.Name, p.subscription.Subject, request); err != nil {
		return nil, errors.Join(err, p.subscription.Unsubscribe())
	}
	return p, nil
}

// take follows each receive from answers.
func (p *pull) take(m *nats.Msg) {
	switch code, description := m.Header.Get("Status"), strings.ToLower(m.Header.Get("Description")); {
	case m.Reply != "":
		p.got, p.left.Batch, p.left.MaxBytes = append(p.got, m), p.left.Batch-1, p.left.MaxBytes-m.Size()
		p.ended = p.left.Batch <= 0 || p.left.MaxBytes == 0
	case description == "batch completed":
	case strings.Contains(description, "message size exceeds"):
		// With replicas, this and the last status can overtake the events before them.
		unsent, err := strconv.Atoi(m.Header.Get("Nats-Pending-Messages"))
		p.left.Batch -= unsent
		p.tooLarge, p.ended = true, err != nil || p.left.Batch <= 0
	case description == "requests pending":
		p.ended, p.err = true, errCrowded
	case code == "404", code == "408":
		p.ended = true
	default:
		p.ended, p.err = true, fmt.Errorf("a pull has ended with %s %s", code, description)
	}
	if p.ended {
		_ = p.subscription.Unsubscribe() // It fails only if the subscription is gone.
	}
}

// poll takes the answers that are there.
func (p *pull) poll() {
	for !p.ended && len(p.answers) > 0 {
		p.take(<-p.answers)
	}
}

// wait takes answers until the pull ends, and reports false if it has to withdraw it after a silence.
func (p *pull) wait(ctx context.Context, conn *nats.Conn, silence time.Duration) bool {
	timer := time.NewTimer(silence)
	for ; !p.ended; timer.Reset(silence) {
		select {
		case m := <-p.answers:
			p.take(m)
		case <-timer.C:
			p.withdraw(ctx, conn)
			return false
		}
	}
	return true
}

// withdraw ends the pull, and takes the events that were on their way.
func (p *pull) withdraw(ctx context.Context, conn *nats.Conn) {
	if p.poll(); !p.ended && p.subscription.Drain() == nil && conn.FlushWithContext(ctx) == nil {
		p.poll()
	}
	p.ended = true
}

// fetch takes up to count of the events that are there, or that come within wait, and keeps
// to the budget. more says that there may be others.
func (s *store) fetch(ctx context.Context, from *jetstream.ConsumerInfo, count int, wait time.Duration) (got []*nats.Msg, more bool, err error) {
	allowed, silence := s.budget.fetching, shortestLease/2
	// At its limit on unacknowledged events, the server leaves a fetch unanswered.
	limited := from.Config.MaxAckPending < events.MaxPool
	if limited {
		silence = fetchTime
	}
	once := func(cost int, request pullRequest) (*pull, error) {
		if err := allowed.Acquire(ctx, int64(cost)); err != nil {
			return nil, err
		}
		defer allowed.Release(int64(cost))
		p, err := s.startPull(from, request)
		switch {
		case err != nil, p.wait(ctx, s.conn, silence):
		case errors.Is(s.conn.LastError(), nats.ErrMaxSubscriptionsExceeded):
			p.err = withCode("reading the queue", nats.ErrMaxSubscriptionsExceeded)
		case !limited:
			p.err = context.DeadlineExceeded
		}
		return p, err
	}
	if count = min(count, pullEvents); from.Config.MaxRequestBatch > 0 {
		count = min(count, from.Config.MaxRequestBatch)
	}
	p, err := once(allowed.size/4, pullRequest{Batch: count, MaxBytes: allowed.size / 4, Expires: wait, NoWait: true})
	if err == nil && p.tooLarge && len(p.got) == 0 {
		p, err = once(allowed.size, pullRequest{Batch: 1, MaxBytes: anySize, Expires: wait, NoWait: true})
	}
	if err != nil {
		return nil, true, err
	}
	return p.got, p.tooLarge || p.left.Batch == 0 || p.left.MaxBytes == 0, p.err
}
