package postgres

import (
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The limits of a durable.Store.
const (
	maxKey     = 2 << 10
	maxValue   = 4 << 20
	maxChanges = 1 << 15
	maxCommit  = 32 << 20
)

// columns are a commit's changes, as the arguments of rpcgen_commit in schema.sql.
type columns struct {
	keys, values [][]byte
	conditions   []int64
	actions      []int16
}

// columnsOf refuses changes that no store has to take.
func columnsOf(changes []durable.Change) (columns, error) {
	n := len(changes)
	if n > maxChanges {
		return columns{}, rpc.Errorf(rpc.InvalidArgument, "postgres: a commit has %d changes, and the limit is %d", n, maxChanges)
	}
	c := columns{make([][]byte, n), make([][]byte, n), make([]int64, n), make([]int16, n)}
	size, seen := 0, make(map[string]bool, n)
	for i, change := range changes {
		if change.Action == durable.Put {
			c.values[i] = change.Value
		}
		size += len(change.Key) + len(c.values[i])
		switch {
		case len(change.Key) > maxKey:
			return columns{}, rpc.Errorf(rpc.InvalidArgument, "postgres: a key has %d bytes, and the limit is %d", len(change.Key), maxKey)
		case len(c.values[i]) > maxValue:
			return columns{}, rpc.Errorf(rpc.InvalidArgument, "postgres: the value of %.64q has %d bytes, and the limit is %d", change.Key, len(change.Value), maxValue)
		case size > maxCommit:
			return columns{}, rpc.Errorf(rpc.InvalidArgument, "postgres: a commit has more than the limit of %d bytes", maxCommit)
		case change.Action > durable.Delete:
			return columns{}, rpc.Errorf(rpc.InvalidArgument, "postgres: the change of %.64q has the unknown action %d", change.Key, change.Action)
		case seen[change.Key]:
			return columns{}, rpc.Errorf(rpc.InvalidArgument, "postgres: a commit has the key %.64q twice", change.Key)
		}
		seen[change.Key] = true
		c.keys[i], c.conditions[i], c.actions[i] = []byte(change.Key), int64(change.If), int16(change.Action)
	}
	return c, nil
}
