package rpc

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/call"
)

// A Future is the outcome of a call that is under way. Any number of fibers and
// goroutines may await it. It is a loop.Awaitable, so it works with loop.Then,
// loop.All, loop.Any and loop.OnReady.
type Future[T any] call.Future[T]

// Await waits for the outcome. If ctx ends first, the call goes on under its own
// context and can be awaited again.
func (f *Future[T]) Await(ctx context.Context) (T, error) {
	return call.Await(ctx, (*call.Future[T])(f))
}

// Ready reports whether the outcome is there.
func (f *Future[T]) Ready() bool { return call.Ready((*call.Future[T])(f)) }
