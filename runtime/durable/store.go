package durable

import "github.com/rpcgen/rpcgen/runtime/durable/internal/record"

// A Store keeps records in the order of their keys' bytes. [ServeStore] gives the embedded
// one, and contrib/postgres one for high availability.
//
//	Commit(ctx, changes []Change) (Outcome, error)
//	List(ctx, from, to string, limit int) ([]Record, error)
//
// Commit makes all the changes durably if all their conditions hold, and otherwise none. After
// an error it may have been made, or may yet be. List returns up to limit records whose keys
// are at least from and below to, and stops early only once they have 4 MiB. Each call takes
// effect at one instant, and sees only what is durable. Both are called from fibers, so one that
// blocks must do so inside loop.Blocking.
//
// A lease is a record that its holder keeps rewriting, and that another deletes once it has
// seen the same version for the lease's length. So a store needs no clock.
type Store = record.Store

type (
	// A Record is a Key, its Value, and the Version of the commit that wrote it.
	Record = record.Record
	// A Change has a Key, the version that its record must have (If), an Action, and a Value for [Put].
	Change = record.Change
	// An Outcome has the Version of a commit, which is above all earlier ones, or else the indexes of its Unmet conditions.
	Outcome = record.Outcome
)

// The conditions of a [Change] that name no version, and its actions.
const (
	Absent  = record.Absent
	Present = record.Present
	Always  = record.Always

	Check  = record.Check
	Put    = record.Put
	Delete = record.Delete
)

// Validate refuses a commit that no [Store] has to take: one that has a key twice, a key over
// 2 KiB, a value over 4 MiB, or more than 32,768 changes or 32 MiB in all.
func Validate(changes []Change) error {
	_, err := record.Validate(changes)
	return err
}
