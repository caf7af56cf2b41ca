package cluster

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A signal is a condition variable for the fibers of one loop.
type signal struct {
	next *loop.Future[struct{}]
	wake func(struct{}, error)
}

// wait returns at the next raise.
func (s *signal) wait(ctx context.Context) error {
	if s.next == nil {
		s.next, s.wake = loop.NewFuture[struct{}]()
	}
	_, err := s.next.Await(ctx)
	return err
}

func (s *signal) raise() {
	if s.next != nil {
		s.wake(struct{}{}, nil)
		s.next = nil
	}
}

// until waits for holds, which can become true only at a raise.
func (s *signal) until(ctx context.Context, holds func() bool) error {
	for !holds() {
		if err := s.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// backOff waits for the next raise, but for no longer than suits a further
// attempt after that many failures.
func (s *signal) backOff(ctx context.Context, failures int) error {
	brief, cancel := context.WithTimeout(ctx, min(10*time.Millisecond<<min(failures, 7), time.Second))
	defer cancel()
	if err := s.wait(brief); err != nil && brief.Err() == nil {
		return err
	}
	return ctx.Err()
}

// interrupted explains a wait that err has ended. The obstacle may be nil.
func interrupted(err error, awaited string, obstacle error) error {
	if obstacle == nil {
		return rpc.Errorf(rpc.CodeOf(err), "%w while waiting for %s", err, awaited)
	}
	return rpc.Errorf(rpc.CodeOf(err), "%w while waiting for %s: %s", err, awaited, obstacle.Error())
}
