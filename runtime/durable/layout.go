package durable

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// format is the version of the records below, which the store has under formatKey.
const format, formatKey = "1", "format"

// The first bytes of a record's key say what it is. The parts after them end with a NUL, unless they are last.
const (
	leases   = "m/" // a member's ID: stored.Lease
	receipts = "r/" // a member's ID and a slot: the stored.Entry of the last call from that slot
	leaders  = "l/" // a name: the leader's ID
	states   = "k/" // a service and a key: the user's message
	fibers   = "f/" // a function and an ID: stored.Fiber
	history  = "h/" // a run and a position: stored.Entry
	signals  = "s/" // an inbox, a signal's name and the version that the fiber had when it was sent: the user's message
	agenda   = "a/" // a function, the time at which a fiber is due, and its ID: nothing
)

// The limits.
const (
	maxName  = 512     // bytes of a name, a key or an ID
	maxValue = 1 << 20 // bytes of a state, an input, a result or a fiber's waiting signals
)

func keyOf(kind string, parts ...string) string { return kind + strings.Join(parts, "\x00") }

func idOnAgenda(key string) string {
	parts := strings.SplitN(key, "\x00", 3)
	return parts[len(parts)-1]
}

// endOf returns the first key after all those that start with prefix, whose last byte is below 0xff.
func endOf(prefix string) string {
	return prefix[:len(prefix)-1] + string([]byte{prefix[len(prefix)-1] + 1})
}

// ordered writes a number so that keys are in its order.
func ordered(n int64) string { return fmt.Sprintf("%016x", n) }

// checkName is for a name in the program's text.
func checkName(what, name string) {
	if name == "" || len(name) > maxName || strings.Contains(name, "\x00") {
		panic(fmt.Sprintf("durable: the name of %s must have 1 to %d bytes and no NUL, not %q", what, maxName, name))
	}
}

func checkSize(what string, size, limit int) error {
	if size > limit {
		return rpc.Errorf(rpc.ResourceExhausted, "%s has %d bytes, over the limit of %d", what, size, limit)
	}
	return nil
}

// marshal is for this package's own messages, which always have an encoding.
func marshal[T any](codec wire.Codec[T], v T) []byte {
	data, err := codec.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

func unmarshal[T any](codec wire.Codec[T], r Record) (T, error) {
	v, err := codec.Unmarshal(r.Value)
	if err != nil {
		return v, rpc.Errorf(rpc.DataLoss, "cannot read the record %q: %w", r.Key, err)
	}
	return v, nil
}

// entryOf returns the entry of an outcome. One that is too large becomes an error.
func entryOf(value []byte, err error) stored.Entry {
	if err == nil {
		err = checkSize("the result", len(value), maxValue)
	}
	if err == nil {
		return stored.Entry{Value: value}
	}
	failure, unencodable := stored.FailureCodec().Marshal(stored.Failure{Err: err})
	if unencodable != nil || len(failure) > maxValue {
		return entryOf(nil, rpc.Errorf(rpc.CodeOf(err), "%.1000s", err.Error()))
	}
	return stored.Entry{Failure: failure}
}

func outcomeOf(e stored.Entry) ([]byte, error) {
	if len(e.Failure) == 0 {
		return e.Value, nil
	}
	failure, err := stored.FailureCodec().Unmarshal(e.Failure)
	return nil, cmp.Or(err, failure.Err)
}
