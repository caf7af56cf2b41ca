package events

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/status"
)

// The limits and defaults of a work queue.
const (
	// MaxQueueName leaves room in a subscription's name for the words before the queue's.
	MaxQueueName   = 200
	MaxTries       = 1_000_000
	DefaultTries   = 5
	DefaultAckTime = 30 * time.Second
	// Patience is how long a worker waits with nothing to do before other workers' unchosen events are recalled.
	Patience = 50 * time.Millisecond

	firstPause = 100 * time.Millisecond
)

// A Queue makes a subscription one of a work queue's workers.
type Queue struct {
	Name string
	// Dead is true for a reader of the dead letters. It works as a worker does, on
	// those, but has no Tries and no AckTime, and leaves an event's Try as it is.
	Dead    bool
	Tries   int
	AckTime time.Duration
}

// CheckQueueName checks the name of a queue.
func CheckQueueName(name string) error {
	if name == "" || len(name) > MaxQueueName {
		return invalid("a queue's name has from 1 to %d bytes, not %d", MaxQueueName, len(name))
	}
	return CheckName("queue's name", name)
}

func (s *Spec) checkQueue() error {
	switch q := s.Queue; {
	case q == nil:
		return nil
	case q.Dead && (q.Tries != 0 || q.AckTime != 0 || len(s.Filter) > 0):
		return invalid("a subscription to dead letters takes no filter, Tries or AckWithin")
	case !q.Dead && (q.Tries < 1 || q.Tries > MaxTries):
		return invalid("a queue gives an event from 1 to %d tries, not %d", MaxTries, q.Tries)
	case !q.Dead && q.AckTime <= 0:
		return invalid("the time to acknowledge must be positive, not %v", q.AckTime)
	}
	return CheckQueueName(s.Queue.Name)
}

// CheckJoin returns an error unless s may join the queue that the spec queue has defined.
// Staffed says whether the queue has a connected worker. If it has none, the spec of a worker
// that passes defines it from then on. Queue may be that of a reader who came before any worker.
func (s *Spec) CheckJoin(queue *Spec, staffed bool) error {
	differs := func(what string, has, wanted any) error {
		return status.Errorf(status.FailedPrecondition, "the queue %q has %s %v, not %v", s.Queue.Name, what, has, wanted)
	}
	switch {
	case s.Pattern != queue.Pattern:
		return differs("the topic", queue.Pattern, s.Pattern)
	case s.Type != queue.Type:
		return differs("events of the type", queue.Type, s.Type)
	case s.Queue.Dead || queue.Queue.Dead:
	case s.SkipOtherTypes != queue.SkipOtherTypes:
		return differs("SkipOtherTypes", queue.SkipOtherTypes, s.SkipOtherTypes)
	case !slices.EqualFunc(s.Filter, queue.Filter, Term.equal):
		return status.Errorf(status.FailedPrecondition, "the queue %q has another filter", s.Queue.Name)
	case !staffed:
	case s.Queue.Tries != queue.Queue.Tries:
		return differs("workers with Tries", queue.Queue.Tries, s.Queue.Tries)
	case s.Queue.AckTime != queue.Queue.AckTime:
		return differs("workers with AckWithin", queue.Queue.AckTime, s.Queue.AckTime)
	}
	return nil
}

func (t Term) equal(u Term) bool {
	return t.Op == u.Op && t.Operands == u.Operands && t.Encoding == u.Encoding && t.Number == u.Number &&
		slices.Equal(t.Path, u.Path) && bytes.Equal(t.Text, u.Text)
}

// Pause returns how long an event rests after it is refused on that try.
func (q *Queue) Pause(try int) time.Duration {
	return min(firstPause<<min(max(try-1, 0), 30), cmp.Or(q.AckTime, DefaultAckTime))
}

// LogDead reports that count events have become dead letters, of which the first has that ID.
func (q *Queue) LogDead(log *slog.Logger, count int, id uint64) {
	log.Warn("rpcgen: events of a pubsub queue have become dead letters", "queue", q.Name, "events", count, "first_id", id, "tries", q.Tries)
}

// Deleted is what ends the subscriptions of a queue that has been deleted.
func (q *Queue) Deleted() error {
	return fmt.Errorf("the queue %q has been deleted: %w", q.Name, ErrClosed)
}

// NoQueue refuses to delete a queue that does not exist.
func NoQueue(name string) error {
	return status.Errorf(status.NotFound, "there is no queue named %q", name)
}
