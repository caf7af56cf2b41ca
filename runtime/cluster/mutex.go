package cluster

import (
	"context"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Token is higher for each holder of a lock than for all before it. Send it with
// each write, and have the resource refuse one that is lower than it has seen.
type Token uint64

// A Mutex is a named lock among the members of an application, by the algorithm of
// Ricart and Agrawala: an entry takes a request to each other member, and its reply.
//
// It never has two holders, whatever happens to the network and the processes,
// provided that no more of them run at once than [NewMutex] was told. In return it
// needs them all: while one is missing, nobody gets in.
type Mutex struct {
	app       *App
	name      string
	processes int
	held      atomic.Bool
}

// NewMutex returns the lock called name in an application of exactly that many
// processes, 1,024 at most. The number is given, and not counted, because a process
// cannot tell a member that is gone from one that holds the lock behind a partition.
//
// Mutexes of one name exclude each other, within a process too. A member that
// never takes a lock need not make it.
func NewMutex(app *App, name string, processes int) *Mutex {
	return &Mutex{app: app, name: name, processes: processes}
}

// Lock waits for the lock. The waiters of one process get it in the order that
// they came, and those of other processes get their turns in between.
//
// If ctx ends first, the request is withdrawn, and the error names the members that
// were missing or had not agreed. Once Lock has returned nil, ctx has no effect.
func (m *Mutex) Lock(ctx context.Context) (token Token, err error) {
	err = m.app.host.node.Do(ctx, func(ctx context.Context) (err error) {
		token, err = m.acquire(ctx)
		return err
	})
	return token, err
}

// Request is [Mutex.Lock] without the wait. It runs done exactly once, as a fiber
// on the node's loop. Unless done gets an error, the lock is held until [Mutex.Unlock].
func (m *Mutex) Request(ctx context.Context, done func(Token, error)) {
	m.app.host.node.Go(func(context.Context) { done(m.acquire(ctx)) })
}

func (m *Mutex) acquire(ctx context.Context) (Token, error) {
	if m.processes < 1 || m.processes > 1<<rankBits {
		return 0, rpc.Errorf(rpc.InvalidArgument, "the lock %q is for %d processes: want 1 to %d", m.name, m.processes, 1<<rankBits)
	}
	token, err := m.app.acquire(ctx, m.name, m.processes)
	if err == nil {
		m.held.Store(true)
	}
	return token, err
}

// Unlock releases the lock, and does not wait. Any fiber or goroutine may call it.
// It panics if the lock is not held through m.
func (m *Mutex) Unlock() {
	if !m.held.Swap(false) {
		panic("rpcgen: Unlock of the lock " + m.name + ", which is not held")
	}
	m.app.host.node.Go(func(context.Context) {
		l := m.app.locks[m.name]
		m.app.withdraw(l, l.queue.Front())
	})
}
