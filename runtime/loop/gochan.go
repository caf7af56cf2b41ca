package loop

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// RecvFrom receives from an ordinary Go channel without holding up the loop. It
// returns [ErrChanClosed] once the channel is closed and empty. If it returns an
// error, it has taken nothing.
//
// A fiber that has to wait borrows a goroutine, so between fibers a [Chan] is faster.
func RecvFrom[T any](ctx context.Context, c <-chan T) (item T, err error) {
	if ctx.Err() != nil {
		return item, refuse(ctx)
	}
	var open bool
	select {
	case item, open = <-c:
	default:
		return awaitGoRecv(ctx, c)
	}
	return item, closedUnless(open)
}

// awaitGoRecv is a function of its own so that only a receive that waits puts its item on the heap.
func awaitGoRecv[T any](ctx context.Context, c <-chan T) (item T, err error) {
	err = offLoop(ctx, "a Go channel receive", func(stop <-chan struct{}) (bool, error) {
		var open bool
		select {
		case item, open = <-c:
			return true, closedUnless(open)
		case <-stop:
			return false, nil
		}
	})
	return item, err
}

func closedUnless(open bool) error {
	if open {
		return nil
	}
	return ErrChanClosed
}

// SendTo sends on an ordinary Go channel without holding up the loop. Where the
// send statement would panic, it returns [ErrChanClosed]. If it returns an error,
// it has sent nothing.
func SendTo[T any](ctx context.Context, c chan<- T, item T) error {
	if ctx.Err() != nil {
		return refuse(ctx)
	}
	if done, err := goSend(c, item, nil, false); done {
		return err
	}
	return offLoop(ctx, "a Go channel send", func(stop <-chan struct{}) (bool, error) {
		return goSend(c, item, stop, true)
	})
}

func goSend[T any](c chan<- T, item T, stop <-chan struct{}, wait bool) (done bool, err error) {
	defer func() {
		if recover() != nil {
			done, err = true, ErrChanClosed
		}
	}()
	if !wait {
		select {
		case c <- item:
			return true, nil
		default:
			return false, nil
		}
	}
	select {
	case c <- item:
		return true, nil
	case <-stop:
		return false, nil
	}
}

// offLoop runs attempt, which blocks until it is done or stop is closed. An
// attempt that is done counts, even if the wait for it has just failed.
func offLoop(ctx context.Context, reason string, attempt func(stop <-chan struct{}) (done bool, err error)) error {
	if sched.CurrentParker() == nil {
		if done, err := attempt(ctx.Done()); done {
			return err
		}
		return ctx.Err()
	}
	var (
		stop   = make(chan struct{})
		ended  sched.Signal
		done   bool
		result error
	)
	host := sched.CurrentHost()
	report := orderly(host, ended.Raise)
	host.Go(sched.Application, func() {
		select {
		case <-stop: // or Go would pick at random between this and a ready channel
		default:
			done, result = attempt(stop)
		}
		report()
	})
	if err := awaitThenClose(ctx, &ended, reason, stop); err != nil {
		if ended.Block(reason); !done {
			return err
		}
	}
	return result
}

// orderly wraps raise for a goroutine that a Go channel wakes. In a simulation that
// happens in the middle of another's step, where a direct Raise would not repeat. So the
// result cancels a context instead, which the simulator handles in order after the step.
func orderly(host sched.Host, raise func()) func() {
	if !host.Simulated() {
		return raise
	}
	ctx, cancel := context.WithCancel(context.Background())
	host.OnDone(ctx, raise)
	return cancel
}

// awaitThenClose closes stop even if a simulator unwinds the waiter.
func awaitThenClose(ctx context.Context, ended *sched.Signal, reason string, stop chan<- struct{}) error {
	defer close(stop)
	return ended.Wait(ctx, reason)
}
