// Package stored declares what package durable keeps in a store, and what its members ask one another.
//
//rpcgen:name rpcgen.durable
package stored

import (
	"context"
	"errors"
	"iter"
	"time"
)

//go:generate go tool rpcgen .

// ErrCanceled is the error of the operation that tells a fiber of a request to cancel it.
//
//rpcgen:error
var ErrCanceled = errors.New("the fiber has been canceled")

// ErrStopped is wrapped with the reason why a fiber cannot go on.
//
//rpcgen:error
var ErrStopped = errors.New("stopped")

// ErrTimeout ends a wait for a signal.
//
//rpcgen:error
var ErrTimeout = errors.New("no signal came in time")

// A Lease says that a member is alive.
//
//rpcgen:message
type Lease struct {
	Addr   string
	Length time.Duration
	// Offers names the keyed services and the functions that the member runs.
	Offers []string
}

// An Entry is the outcome of a call, or of any operation of a fiber.
//
//rpcgen:message
type Entry struct {
	// Operation is empty outside a fiber's history.
	Operation string
	Value     []byte
	// Failure is an encoded error, if there was one.
	Failure []byte
}

// A Failure holds an error, with its code and its marked errors.
//
//rpcgen:error
//rpcgen:message
type Failure struct{ Err error }

func (f *Failure) Error() string { return f.Err.Error() }

// A Fiber is the state of a durable fiber, apart from its history.
//
//rpcgen:message
type Fiber struct {
	// Run names the history. It changes when the fiber sheds that.
	Run   string
	Input []byte
	State State
	// Due is when to run it next, in Unix milliseconds.
	Due int64
	// Inbox names the signals that wait for it, and Waiting and WaitingBytes count them.
	Inbox                 string
	Waiting, WaitingBytes int
	// Awaiters are woken when it finishes.
	Awaiters []Awaiter
	// Canceled is set by a request to cancel, and Told once an operation has failed for that.
	Canceled, Told bool
	// Result is set once it has finished or stopped.
	Result         Entry
	Started, Ended time.Time
}

// A State says whether a fiber has more to do.
type State uint8

// The states.
const (
	Unfinished State = iota
	Finished
	Stopped // by its code, which may yet be put right
)

// An Awaiter is a fiber that has left memory to wait for another.
type Awaiter struct{ Function, ID string }

// A Claim makes a change happen once: its outcome is stored with it, in a record that must still have this version.
type Claim struct {
	Key       string
	Version   uint64
	Operation string
	// Retry says that an earlier attempt may have been carried out, or may yet be.
	Retry bool
	// Guards are records that must be unchanged too.
	Guards []Guard
}

// A Guard is a condition on a record.
type Guard struct {
	Key string
	If  uint64
}

// A Reply is the end of one attempt.
type Reply struct {
	Verdict Verdict
	Entry   Entry
	// Version is that of the claim's record afterwards.
	Version uint64
}

// A Verdict says what became of an attempt.
type Verdict uint8

// The verdicts. Only the first has had an effect.
const (
	Done   Verdict = iota
	Moved          // the key has another owner
	Fenced         // a guard does not hold
)

// Member is what members call on one another.
//
//rpcgen:service
type Member interface {
	// Call runs a method of a keyed service.
	Call(ctx context.Context, service, key, method string, request []byte, claim Claim) (Reply, error)
	// Refresh says that the members or the leaders have changed.
	Refresh(ctx context.Context) error
	// Wake says that a fiber has been started, signalled or canceled.
	Wake(ctx context.Context, function, id string) error
	// Watch returns a fiber once it has ended, or after a while.
	Watch(ctx context.Context, function, id string) (Fiber, error)
}

// Status describes a fiber.
type Status struct {
	Function, ID string
	// State is "running", "waiting", "stopped", "failed" or "done".
	State   string
	Error   string
	Started time.Time
	// Until is when a waiting fiber is next due, if ever, or when one that has finished or stopped did so.
	Until time.Time
}

// Fibers lets tools list, cancel, abandon and prune durable fibers.
//
//rpcgen:service
type Fibers interface {
	// List gives the fibers of a function or, with an empty name, of all.
	List(ctx context.Context, function string) iter.Seq2[Status, error]
	// Cancel asks a fiber to end.
	Cancel(ctx context.Context, function, id string) error
	// Abandon makes a fiber that has stopped fail, without running any more of it.
	Abandon(ctx context.Context, function, id string) error
	// Prune deletes the fibers of a function that finished at least this long ago.
	Prune(ctx context.Context, function string, age time.Duration) (pruned int, err error)
}
