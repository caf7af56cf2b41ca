package durable

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// toolService is what "rpcgen call" reaches.
type toolService struct{ *Member }

// headers yields the fibers of a function or, with an empty name, of all.
func (t toolService) headers(ctx context.Context, function string) iter.Seq2[header, error] {
	prefix := fibers
	if function != "" {
		prefix = keyOf(fibers, function, "")
	}
	return func(yield func(header, error) bool) {
		if err := checkSize("the function's name", len(function), maxName); err != nil {
			yield(header{}, err)
			return
		}
		for r, err := range t.store.all(ctx, prefix, endOf(prefix)) {
			var h header
			if err == nil {
				h, err = headerOf(r)
			}
			if !yield(h, err) {
				return
			}
		}
	}
}

func (t toolService) List(ctx context.Context, function string) iter.Seq2[stored.Status, error] {
	return func(yield func(stored.Status, error) bool) {
		for h, err := range t.headers(ctx, function) {
			if !yield(statusOf(h), err) {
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

// pruneAtOnce is how many fibers are deleted side by side, so that they share commits.
const pruneAtOnce = 64

func (t toolService) Prune(ctx context.Context, function string, age time.Duration) (pruned int, err error) {
	scope, room := loop.NewScope(ctx), loop.NewSemaphore(pruneAtOnce)
	for h, unread := range t.headers(ctx, function) {
		if err = unread; err != nil {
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
