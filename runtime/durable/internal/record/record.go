// Package record declares what a store holds and does. Package durable exports these types under the same names.
//
//rpcgen:name rpcgen.durable
package record

import (
	"context"
	"math"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

// A Store keeps records in the order of their keys' bytes. Its methods are called from
// fibers and from goroutines, so one that blocks must do so inside loop.Blocking.
//
// Each call takes effect at one instant before it returns, and sees only what is durable.
//
//rpcgen:service
type Store interface {
	// Commit makes all the changes durably if all their conditions hold, and otherwise none. No key
	// comes twice. After an error the commit may have been made, or may yet be, if its conditions then hold.
	Commit(ctx context.Context, changes []Change) (Outcome, error)
	// List returns the first records whose keys are at least from and below to. It returns up to limit
	// of them, and stops early only after the one that brings their keys and values to 4 MiB.
	//
	//rpcgen:idempotent
	List(ctx context.Context, from, to string, limit int) ([]Record, error)
}

// A Record is a key's value. Both may hold any bytes, and the value may be empty.
type Record struct {
	Key   string
	Value []byte
	// Version is that of the commit that wrote the record.
	Version uint64
}

// A Change is a condition on one key, and what to do with it.
type Change struct {
	Key string
	// If is the version that the record must have, or else Absent, Present or Always.
	If     uint64
	Action Action
	Value  []byte // for Put
}

// The conditions that name no version.
const (
	Absent  uint64 = 0
	Present uint64 = math.MaxInt64 - 1
	Always  uint64 = math.MaxInt64
)

// An Action is what a Change does.
type Action uint8

// The actions.
const (
	Check Action = iota // only the condition
	Put
	Delete
)

// An Outcome says whether a commit was made.
type Outcome struct {
	// Version is above that of every earlier commit. It is zero if nothing was put or deleted.
	Version uint64
	// Unmet has the index of each change whose condition does not hold, in order. It is empty if the commit was made.
	Unmet []int
}

// The limits on what a store must take.
const (
	MaxKey     = 2 << 10
	MaxValue   = 4 << 20
	MaxChanges = 1 << 15
	MaxCommit  = 32 << 20 // bytes of keys and values
	PageSize   = 4 << 20
)

// Validate holds a commit to the limits, and returns the size of its keys and values.
func Validate(changes []Change) (size int, err error) {
	if len(changes) > MaxChanges {
		return 0, rpc.Errorf(rpc.InvalidArgument, "a commit has %d changes, and the limit is %d", len(changes), MaxChanges)
	}
	seen := make(map[string]bool, len(changes))
	for _, c := range changes {
		switch size += len(c.Key) + len(c.Value); {
		case len(c.Key) > MaxKey:
			return 0, rpc.Errorf(rpc.InvalidArgument, "the key %.64q has %d bytes, and the limit is %d", c.Key, len(c.Key), MaxKey)
		case len(c.Value) > MaxValue:
			return 0, rpc.Errorf(rpc.InvalidArgument, "the value of %.64q has %d bytes, and the limit is %d", c.Key, len(c.Value), MaxValue)
		case size > MaxCommit:
			return 0, rpc.Errorf(rpc.InvalidArgument, "a commit's keys and values are over the limit of %d bytes", MaxCommit)
		case c.Action > Delete:
			return 0, rpc.Errorf(rpc.InvalidArgument, "the change to %.64q has the unknown action %d", c.Key, c.Action)
		case seen[c.Key]:
			return 0, rpc.Errorf(rpc.InvalidArgument, "the key %.64q comes twice in one commit", c.Key)
		}
		seen[c.Key] = true
	}
	return size, nil
}

// Holds reports whether the condition holds for a record of this version, which is zero if there is none.
func (c Change) Holds(version uint64) bool {
	return c.If == version || c.If == Always || c.If == Present && version != Absent
}
