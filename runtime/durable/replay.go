package durable

import (
	"context"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func (r *run) mismatch(operation string) error {
	return fmt.Errorf("its code has changed: operation %d was the %s, and is now the %s; put the old code back, and guard the change with durable.Changed",
		r.position+1, r.entries[0].Operation, operation)
}

func (r *run) full() bool { return r.position >= maxEntries || r.size > maxHistory }

// operate returns the entry of the fiber's next operation. If the history has none yet, it calls
// record until that has made one, or another run has. An error is the reason for a halt.
func (r *run) operate(operation string, record func() (*stored.Entry, error)) (_ stored.Entry, err error) {
	if !r.inOperation.CompareAndSwap(false, true) {
		return stored.Entry{}, r.halt(fmt.Errorf("the %s was begun during another operation; a step must use its own context", operation))
	}
	defer r.inOperation.Store(false)
	if halted := r.halted.Load(); halted != nil {
		panic(unwinding{*halted})
	}
	var entry *stored.Entry
	for entry == nil && err == nil {
		switch {
		case len(r.entries) > 0 && r.entries[0].Operation != operation:
			err = r.mismatch(operation)
		case len(r.entries) > 0:
			entry, r.entries, r.fresh = &r.entries[0], r.entries[1:], false
		case r.full():
			err = fmt.Errorf("its history has %d operations and %d bytes, which is the limit; have it Continue", r.position, r.size)
		default:
			entry, err = record()
			r.fresh = entry != nil
		}
	}
	if err != nil {
		return stored.Entry{}, r.halt(err)
	}
	r.declined = nil
	r.position, r.size = r.position+1, r.size+len(entry.Value)+len(entry.Failure)
	return *entry, nil
}

// must is operate for an operation that unwinds the body at a halt.
func (r *run) must(operation string, record func() (*stored.Entry, error)) ([]byte, error) {
	entry, err := r.operate(operation, record)
	if err != nil {
		panic(unwinding{err})
	}
	return outcomeOf(entry)
}

// append is write for a record function.
func (r *run) append(operation string, entry stored.Entry, next *stored.Fiber, more ...Change) (*stored.Entry, error) {
	entry.Operation = operation
	if written, err := r.write(&entry, next, more...); !written {
		return nil, err
	}
	return &entry, nil
}

// change is Member.once for a fiber, whose receipts are its history. A stub must not be unwound, so it returns a halt as an error.
func (r *run) change(operation string, try attempt) ([]byte, error) {
	record := func() (*stored.Entry, error) {
		if !r.function.owns(r.header.id) {
			return nil, errLeaves
		}
		claim := stored.Claim{Key: r.entryKey(r.position), Operation: operation, Guards: []stored.Guard{{Key: r.header.key(), If: r.header.version}}}
		if r.last.Key != "" {
			claim.Guards = append(claim.Guards, stored.Guard{Key: r.last.Key, If: r.last.If})
		}
		limited, cancel := context.WithTimeout(r.ctx, patienceInLeases*r.member().config.Lease)
		defer cancel()
		reply, err := r.member().retry(limited, &claim, try)
		switch code := rpc.CodeOf(err); {
		case code == rpc.DeadlineExceeded || code == rpc.Canceled || code == rpc.ResourceExhausted:
			return nil, errLeaves
		case err != nil:
			return nil, err
		case reply.Verdict == stored.Fenced || reply.Entry.Operation != operation:
			return nil, r.load()
		}
		r.last = Change{Key: claim.Key, If: reply.Version}
		return &reply.Entry, nil
	}
	// The body may have called the stub off the loop, as in loop.Blocking.
	entry, err := r.operate(operation, func() (entry *stored.Entry, err error) {
		if r.member().node.Do(r.ctx, func(context.Context) error { entry, err = record(); return nil }) != nil {
			err = errLeaves
		}
		return entry, err
	})
	if err != nil {
		return nil, err
	}
	return outcomeOf(entry)
}
