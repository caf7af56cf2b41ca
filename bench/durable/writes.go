package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const keys = 1000

// A writeFunc stores a note under a key, and returns how many the key has had.
type writeFunc func(ctx context.Context, key int, note []byte) (int64, error)

// An audit checks one key's totals against the calls that were made.
type audit struct{ started, finished atomic.Int64 }

func (a *audit) check(write func() (int64, error)) error {
	a.started.Add(1)
	least := a.finished.Load() + 1
	total, err := write()
	if most := a.started.Load(); err == nil && (total < least || total > most) {
		return fmt.Errorf("a key's total is %d, and should be from %d to %d", total, least, most)
	}
	a.finished.Add(1)
	return err
}

// driveWrites returns a Drive function whose callers write each key once, and then keys at random.
func driveWrites(dial func(rig.Job) writeFunc) func(rig.Job, []rig.Slot) {
	return func(j rig.Job, slots []rig.Slot) {
		write, audits := dial(j), make([]audit, keys)
		checked := func(ctx context.Context, key int, note []byte) error {
			return audits[key].check(func() (int64, error) { return write(ctx, key, note) })
		}
		rig.Check(inParallel(keys, len(slots), func(key int) error { return checked(context.Background(), key, slots[0].Request) }))
		for i := range slots {
			go slots[i].Repeat(j.Entry.Contexts(), func(ctx context.Context, note []byte) ([]byte, error) {
				return note, checked(ctx, rand.N(keys), note)
			})
		}
	}
}

// inParallel calls do with each number below n.
func inParallel(n, callers int, do func(int) error) error {
	var group errgroup.Group
	for first := range callers {
		group.Go(func() (err error) {
			for i := first; i < n && err == nil; i += callers {
				err = do(i)
			}
			return err
		})
	}
	return group.Wait()
}
