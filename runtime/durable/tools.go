package durable

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// toolService is what "rpcgen call" reaches.
type toolService struct{ *Member }

// headers yields the records of a function's fibers or, with an empty name, of all.
func (t toolService) headers(ctx context.Context, function string) iter.Seq2[Record, error] {
	prefix := fibers
	if function != "" {
		prefix = keyOf(fibers, function, "")
	}
	return t.store.all(ctx, prefix, endOf(prefix))
}

func (t toolService) List(ctx context.Context, function string) iter.Seq2[stored.Status, error] {
	return func(yield func(stored.Status, error) bool) {
		for r, err := range t.headers(ctx, function) {
			if h, err := headerOf(r, err); !yield(statusOf(h), err) {
				return
			}
		}
	}
}

func statusOf(h header) stored.Status {
	s := stored.Status{Function: h.function, ID: h.id, State: "running", Started: h.Started, Until: h.Ended}
	_, err := outcomeOf(h.Result)
	if err != nil {
		s.Error = err.Error()
	}
	switch {
	case h.State == stored.Stopped:
		s.State = "stopped"
	case h.State == stored.Finished && err != nil:
		s.State = "failed"
	case h.State == stored.Finished:
		s.State = "done"
	case h.Due == dueNever:
		s.State = "waiting"
	case h.Due > time.Now().UnixMilli():
		s.State, s.Until = "waiting", time.UnixMilli(h.Due)
	}
	return s
}

func (t toolService) Cancel(ctx context.Context, function, id string) error {
	return t.cancel(ctx, function, id)
}

func (t toolService) Abandon(ctx context.Context, function, id string) error {
	return t.amend(ctx, "abandon", function, id, func(h header) ([]Change, error) {
		if h.version == Absent {
			return nil, notStarted(h)
		} else if h.State != stored.Stopped {
			return nil, rpc.Errorf(rpc.FailedPrecondition, "%s has not stopped; cancel it instead", &h)
		}
		next := h.Fiber
		next.State, next.Due, next.Result, next.Ended = stored.Finished, dueNever, entryOf(nil, rpc.Errorf(rpc.Aborted, "%s was abandoned", &h)), time.Now()
		return h.replacedBy(next), nil
	})
}

// pruneAtOnce is how many fibers are deleted side by side, so that they share commits.
const pruneAtOnce = 64

func (t toolService) Prune(ctx context.Context, function string, age time.Duration) (pruned int, err error) {
	if function == "" || age < 0 {
		return 0, rpc.Errorf(rpc.InvalidArgument, "pruning needs the name of a function and an age that is not negative, not %q and %v", function, age)
	}
	scope, room := loop.NewScope(ctx), loop.NewSemaphore(pruneAtOnce)
	for r, unread := range t.headers(ctx, function) {
		var h header
		if h, err = headerOf(r, unread); err != nil {
			break
		}
		if h.State != stored.Finished || time.Since(h.Ended) < age && age > 0 {
			continue
		}
		if err = room.Acquire(ctx); err != nil {
			break
		}
		scope.Go(func(ctx context.Context) error {
			defer room.Release()
			if err := t.store.deleteAll(ctx, h.historyPrefix(), h.unchanged()); err != nil {
				return err
			}
			if h.Waiting > 0 {
				if err := t.store.deleteAll(ctx, keyOf(signals, h.Inbox, ""), h.unchanged()); err != nil {
					return err
				}
			}
			outcome, err := t.store.commit(ctx, Change{Key: h.key(), If: h.version, Action: Delete})
			if err == nil && len(outcome.Unmet) == 0 {
				pruned++
			}
			return err
		})
	}
	err = cmp.Or(scope.Wait(), err)
	return pruned, err
}
