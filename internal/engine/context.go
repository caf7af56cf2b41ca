package engine

import (
	"context"
	"sync"
	"time"
)

// inboundExtras is the part of an Inbound that most calls never need.
type inboundExtras struct {
	metadata   []byte
	stopOrphan func() bool // guarded by the link

	mu            sync.Mutex
	ctx           context.Context
	cancel        context.CancelCauseFunc
	replyMetadata []byte
	replied       bool
}

func (in *Inbound) extras() *inboundExtras {
	if in.rare.Load() == nil {
		in.rare.CompareAndSwap(nil, new(inboundExtras))
	}
	return in.rare.Load()
}

// armed returns the real context, which costs a timer and so is made on demand.
// The handler's return does not cancel it: work that it started goes on.
func (in *Inbound) armed() (context.Context, context.CancelCauseFunc) {
	x := in.extras()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ctx == nil {
		x.ctx, x.cancel = context.WithCancelCause(context.Background())
		if !in.deadline.IsZero() {
			ctx, stopTimer := context.WithDeadline(x.ctx, in.deadline)
			cancel := x.cancel
			x.ctx, x.cancel = ctx, func(cause error) { cancel(cause); stopTimer() }
		}
	}
	return x.ctx, x.cancel
}

func (in *Inbound) armedOrNil() context.Context {
	x := in.rare.Load()
	if x == nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.ctx
}

func (in *Inbound) cancel(cause error) {
	_, cancel := in.armed()
	cancel(cause)
}

// Deadline implements context.Context.
func (in *Inbound) Deadline() (time.Time, bool) { return in.deadline, !in.deadline.IsZero() }

// Done implements context.Context.
func (in *Inbound) Done() <-chan struct{} {
	ctx, _ := in.armed()
	return ctx.Done()
}

// Err implements context.Context.
func (in *Inbound) Err() error {
	ctx := in.armedOrNil()
	if ctx == nil {
		if in.deadline.IsZero() || time.Until(in.deadline) > 0 {
			return nil
		}
		ctx, _ = in.armed()
	}
	return ctx.Err()
}

type inboundKey struct{}

// Value implements context.Context. Passing other keys on lets derived
// contexts attach to the real one without a goroutine.
func (in *Inbound) Value(key any) any {
	switch key.(type) {
	case inboundKey:
		return in
	case outgoingKey:
		return nil
	}
	if ctx := in.armedOrNil(); ctx != nil {
		return ctx.Value(key)
	}
	return nil
}

// String keeps fmt from reading fields that other goroutines write.
func (in *Inbound) String() string { return "rpcgen handler context of " + in.method().fullName }

// InboundOf returns the call whose handler ctx belongs to, or nil.
func InboundOf(ctx context.Context) *Inbound {
	in, _ := ctx.Value(inboundKey{}).(*Inbound)
	return in
}

// Caller returns the peer that calls back over this call's connection.
func (in *Inbound) Caller() *Peer { return in.conn.caller }
