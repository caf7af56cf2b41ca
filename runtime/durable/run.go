package durable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The limits on a history.
const maxEntries, maxHistory = 10_000, 32 << 20

// A run is a fiber while it is in memory. Every record that it writes has two conditions: that the
// header is as it was read, and that the history ends with the last entry that it knows. So of
// several runs of one fiber, only one records each operation, and the others take its outcome.
type run struct {
	function *function
	ctx      context.Context // the node's
	header   header
	entries  []stored.Entry // that are yet to be replayed
	// last is the condition that its last entry is still stored, as it is unless the store has lost commits. It has no Key at first.
	last     Change
	position int64
	size     int
	steps    map[string]int // how many of each name it has made
	// declined has the names for which Changed has been false at this position, and
	// unguarded the position from which each has turned out to be true without an entry.
	declined  []string
	unguarded map[string]int64
	// fresh says that this run recorded the last entry, so that no earlier one has begun the next operation.
	fresh bool

	stale bool // the header may have changed
	woken event

	inOperation atomic.Bool
	// halted is why the body must go no further: errLeaves, or what has stopped the fiber.
	halted atomic.Pointer[error]
}

type runKey struct{}

func runOf(ctx context.Context) *run {
	r, _ := ctx.Value(runKey{}).(*run)
	return r
}

// errLeaves takes a fiber out of memory. The agenda has it resumed, here or elsewhere.
var errLeaves = errors.New("durable: the fiber leaves memory, and will be resumed")

func (r *run) member() *Member { return r.function.member }

// halt returns the first reason that it was given.
func (r *run) halt(reason error) error {
	r.halted.CompareAndSwap(nil, &reason)
	return *r.halted.Load()
}

func (r *run) entryKey(position int64) string { return r.header.historyPrefix() + ordered(position) }

func (r *run) resume(ctx context.Context) {
	r.ctx = ctx
	if err := r.load(); err != nil {
		if rpc.CodeOf(err) == rpc.DataLoss {
			r.member().node.Logger().Error("durable: a fiber cannot be resumed", "error", err)
		}
		return
	}
	var result []byte
	err := r.member().survive(func() (err error) {
		result, err = r.function.body(context.WithValue(ctx, runKey{}, r), r.header.Input)
		return err
	})
	next, continues := errors.AsType[*continuation](err)
	if _, ok := errors.AsType[panicked](err); ok {
		_ = r.halt(err)
	} else if len(r.declined) > 0 {
		r.tryNewCode()
		return
	} else if len(r.entries) > 0 {
		_ = r.halt(r.mismatch("end"))
	} else if continues && (next.err != nil || next.function != r.function.name) {
		_ = r.halt(cmp.Or(next.err, fmt.Errorf("it cannot continue as %s", next.function)))
	}
	switch halted := r.halted.Load(); {
	case halted == nil && continues:
		r.shed(next.input)
	case halted == nil:
		r.end(stored.Finished, dueNever, entryOf(result, err))
	case !errors.Is(*halted, errLeaves):
		err = fmt.Errorf("%s has %w: %v", &r.header, ErrStopped, *halted) //nolint:errorlint // the reason is not the fiber's outcome
		r.member().node.Logger().Error("durable: a fiber has stopped, and loses nothing", "error", err)
		r.position += int64(len(r.entries))
		r.entries = nil
		r.end(stored.Stopped, dueOnJoins, entryOf(nil, rpc.Errorf(rpc.FailedPrecondition, "%w", err)))
	}
}

// tryNewCode replays the fiber again, because the old code does not match its history. It may have run the new code before that had its guard.
func (r *run) tryNewCode() {
	for _, name := range r.declined {
		r.unguarded[name] = r.position
	}
	*r = run{function: r.function, ctx: r.ctx, header: r.header, steps: map[string]int{}, unguarded: r.unguarded}
	r.resume(r.ctx)
}

// load catches up with the header, and with the entries that other runs have made.
func (r *run) load() error {
	m := r.member()
	r.stale = false
	h, err := m.readHeader(r.ctx, r.header.function, r.header.id)
	if rpc.CodeOf(err) == rpc.DataLoss {
		return err
	} else if err != nil {
		return errLeaves
	}
	unfinished, continued := h.version != Absent && h.State == stored.Unfinished, r.header.Run != "" && h.Run != r.header.Run
	if r.header = h; !unfinished || continued {
		r.stale = unfinished
		return errLeaves
	}
	known := r.last
	intact := known.Key == ""
	for found, err := range m.store.all(r.ctx, cmp.Or(known.Key, h.historyPrefix()), endOf(h.historyPrefix())) {
		if err != nil {
			return errLeaves
		} else if found.Key == known.Key {
			intact = found.Version == known.If
			continue
		}
		entry, err := unmarshal(stored.EntryCodec(), found)
		if err != nil {
			return err
		}
		r.entries, r.last = append(r.entries, entry), Change{Key: found.Key, If: found.Version}
	}
	if !intact {
		return errLeaves
	}
	return nil
}

// write records an entry, unless that is nil, and stores next in place of the header, unless that is nil.
// If it reports that it has not, the run has been reloaded, and the caller must decide again.
func (r *run) write(entry *stored.Entry, next *stored.Fiber, more ...Change) (written bool, _ error) {
	m := r.member()
	own := Change{Key: r.entryKey(r.position), If: Absent}
	if entry != nil {
		own.Action, own.Value = Put, marshal(stored.EntryCodec(), *entry)
	}
	changes := append(more, own)
	if r.last.Key != "" {
		changes = append(changes, r.last)
	}
	if next != nil {
		changes = append(changes, r.header.replacedBy(*next)...)
	} else {
		changes = append(changes, r.header.unchanged())
	}
	// It holds on to a step's result while the store is away, for as long as the fiber is its own.
	for pause := m.backoff(); ; {
		outcome, err := m.store.commit(r.ctx, changes...)
		switch {
		case err == nil && len(outcome.Unmet) > 0:
			return false, r.load()
		case err == nil:
			if entry != nil {
				r.last = Change{Key: own.Key, If: outcome.Version}
			}
			if next != nil {
				r.header.Fiber, r.header.version = *next, outcome.Version
			}
			return true, nil
		case !r.function.owns(r.header.id) || loop.Sleep(r.ctx, pause()) != nil:
			return false, errLeaves
		}
	}
}

// rewrite stores an edited header, unless another run has gone further.
func (r *run) rewrite(edit func(*stored.Fiber), more ...Change) (written bool) {
	for err := error(nil); !written && err == nil && len(r.entries) == 0; {
		next := r.header.Fiber
		edit(&next)
		written, err = r.write(nil, &next, more...)
	}
	return written
}

func (r *run) end(state stored.State, due int64, result stored.Entry) {
	written := r.rewrite(func(f *stored.Fiber) {
		if f.State, f.Due, f.Result, f.Ended = state, due, result, time.Now(); state == stored.Finished {
			f.Input = nil
		}
	})
	if written && state == stored.Finished {
		for _, a := range r.header.Awaiters {
			r.member().wake(a.Function, a.ID)
		}
	}
}

// shed starts the fiber again with no history.
func (r *run) shed(input []byte) {
	var deletions []Change
	r.last.Action = Delete
	for position := range r.position - 1 {
		deletions = append(deletions, Change{Key: r.entryKey(position), If: Always, Action: Delete})
	}
	name, due := r.member().newRun(), int64(dueNow)
	if r.function.backlog {
		due = time.Now().UnixMilli() // it goes behind those that wait for room
	}
	r.stale = r.rewrite(func(f *stored.Fiber) {
		f.Run, f.Input, f.Due = name, input, due
		f.Canceled, f.Told = f.Canceled && !f.Told, false
	}, deletions...) || r.stale
}
