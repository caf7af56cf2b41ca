package durable

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A batch stops growing at these sizes.
const batchChanges, batchBytes = 4096, 4 << 20

// A batcher is a member's way to its store. Transactions that wait together share a commit.
type batcher struct {
	store    Store
	node     *rpc.Node
	patience time.Duration // with one call of the store
	waiting  []*transaction
	flushing bool
}

type transaction struct {
	changes []Change
	// positions says where each change is in the batch.
	positions []int
	done      func(Outcome, error)
}

// away is the error of a store that may yet come back.
func away(err error) error {
	return rpc.Errorf(rpc.Unavailable, "the store: %v", err)
}

func (b *batcher) list(ctx context.Context, from, to string, limit int) ([]Record, error) {
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	records, err := b.store.List(ctx, from, to, limit)
	if err != nil {
		return nil, away(err)
	}
	return records, nil
}

// get returns a record of version Absent if there is none.
func (b *batcher) get(ctx context.Context, key string) (Record, error) {
	records, err := b.list(ctx, key, key+"\x00", 1)
	if len(records) == 0 {
		return Record{Key: key}, err
	}
	return records[0], nil
}

const pageLength = 1000

// all yields the records of a range, a page at a time.
func (b *batcher) all(ctx context.Context, from, to string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			page, err := b.list(ctx, from, to, pageLength)
			if err != nil {
				yield(Record{}, err)
				return
			}
			size := 0
			for _, r := range page {
				if size, from = size+len(r.Key)+len(r.Value), r.Key+"\x00"; !yield(r, nil) {
					return
				}
			}
			if len(page) < pageLength && size < record.PageSize {
				return
			}
		}
	}
}

// commitAlone does not wait behind other transactions.
func (b *batcher) commitAlone(ctx context.Context, changes ...Change) (Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	outcome, err := b.store.Commit(ctx, changes)
	if err != nil {
		return outcome, away(err)
	}
	return outcome, nil
}

// commit is Store.Commit, except that the Outcome of a transaction that writes nothing may have a version.
func (b *batcher) commit(ctx context.Context, changes ...Change) (Outcome, error) {
	outcome, done := loop.NewFuture[Outcome]()
	b.waiting = append(b.waiting, &transaction{changes: changes, done: done})
	if !b.flushing {
		b.flushing = true
		b.node.Go(b.flush)
	}
	return outcome.Await(ctx)
}

func (b *batcher) flush(ctx context.Context) {
	for len(b.waiting) > 0 {
		batch, changes := b.take()
		outcome, err := b.commitAlone(ctx, changes...)
		var again []*transaction
		for _, t := range batch {
			own := Outcome{Version: outcome.Version}
			for i, position := range t.positions {
				if _, unmet := slices.BinarySearch(outcome.Unmet, position); unmet {
					own.Unmet = append(own.Unmet, i)
				}
			}
			if len(own.Unmet) == 0 && len(outcome.Unmet) > 0 {
				again = append(again, t) // it has only been held up by another's condition
			} else {
				t.done(own, err)
			}
		}
		b.waiting = append(again, b.waiting...)
		loop.Yield() // those that are done may have their next transactions ready
	}
	b.flushing = false
}

// take merges the oldest transactions that do not clash. Two may share a key only to check it in the same way.
func (b *batcher) take() (batch []*transaction, changes []Change) {
	positions, size := make(map[string]int, 3*min(len(b.waiting), batchChanges)), 0
	clashes := func(c Change) bool {
		at, taken := positions[c.Key]
		return taken && (c.Action != Check || changes[at].Action != Check || c.If != changes[at].If)
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(t *transaction) bool {
		if len(changes) >= batchChanges || size >= batchBytes || slices.ContainsFunc(t.changes, clashes) {
			return false
		}
		t.positions = make([]int, len(t.changes))
		for i, c := range t.changes {
			at, taken := positions[c.Key]
			if !taken {
				at, changes, size = len(changes), append(changes, c), size+len(c.Key)+len(c.Value)
				positions[c.Key] = at
			}
			t.positions[i] = at
		}
		batch = append(batch, t)
		return true
	})
	return batch, changes
}

// deleteAll deletes the records that start with prefix, for as long as the guard holds.
func (b *batcher) deleteAll(ctx context.Context, prefix string, guard Change) error {
	for {
		page, err := b.list(ctx, prefix, endOf(prefix), pageLength)
		if len(page) == 0 {
			return err
		}
		changes := []Change{guard}
		for _, r := range page {
			changes = append(changes, Change{Key: r.Key, If: Always, Action: Delete})
		}
		if outcome, err := b.commit(ctx, changes...); err != nil || len(outcome.Unmet) > 0 {
			return err
		}
	}
}
