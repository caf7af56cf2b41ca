package lua

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	defaultTimeout = 10 * time.Second
	// maxWaiting counts Lua threads, each of which takes about 200 KiB.
	maxWaiting = 1000
)

// A task is one run of a chunk or a callback. It is its threads' context.
type task struct {
	// Context lasts for the present turn, and ends when the task is out of time or stopped.
	context.Context
	endTurn context.CancelFunc
	origin

	// caller ends when nobody wants the result any more.
	caller  context.Context
	left    time.Duration // on the loop, as of the start of the turn
	hasTurn bool
	stopped error
	threads int
	output  strings.Builder
	atEnd   []func()
	ended   bool
}

// An origin is what a callback inherits from the task that made the call.
type origin struct {
	// values has those of the chunk's handler, and never ends.
	values  context.Context
	timeout time.Duration
	// epoch is the scheduler's at the chunk's first turn.
	epoch *epoch
}

func taskOf(l *glua.LState) *task { return l.Context().(*task) }

// A scheduler lets one task at a time run Lua. It belongs to its node's loop.
type scheduler struct {
	threads  *threads
	deadline time.Duration

	// turn keeps other tasks out while a Go function waits.
	turn    loop.Mutex
	waiting int // threads
	epoch   *epoch
}

// An epoch lasts until rpc.stop. After that, its tasks can neither call nor wait.
type epoch struct{ over bool }

var (
	errStopped = rpc.Errorf(rpc.Canceled, "the chunk was stopped by rpc.stop")
	errClosed  = rpc.Errorf(rpc.Unavailable, "the chunk was stopped, because its node is closed")
)

// newTask returns a task for a chunk.
func newTask(caller context.Context) *task {
	return &task{caller: caller, origin: origin{values: context.WithoutCancel(caller), timeout: defaultTimeout}}
}

// run calls f as t, unless ctx ends before t's turn comes. The caller may use the results until it gives way.
func (s *scheduler) run(ctx context.Context, t *task, f glua.LValue, args ...glua.LValue) ([]glua.LValue, error) {
	t.left = s.deadline
	if err := s.takeTurn(ctx, t); err != nil {
		return nil, err
	}
	t.epoch = cmp.Or(t.epoch, s.epoch)
	defer func() {
		s.giveWay(t)
		t.ended = true
		for _, f := range t.atEnd {
			f()
		}
	}()
	results, raised := s.threads.call(t, f, args...)
	switch {
	case t.stopped != nil:
		return nil, t.stopped
	case raised == nil:
		return results, nil
	case t.Err() != nil:
		return nil, rpc.Errorf(rpc.DeadlineExceeded, "the chunk was stopped after %v", s.deadline)
	}
	if err := failureIn(raised); err != nil {
		return nil, err
	}
	return nil, errors.New(describe(raised))
}

func (s *scheduler) takeTurn(ctx context.Context, t *task) error {
	if err := s.turn.Lock(ctx); err != nil {
		return err
	}
	// A caller that gives up must not leave half a turn done.
	t.Context, t.endTurn = context.WithTimeout(t.values, t.left)
	t.hasTurn = true
	return nil
}

func (s *scheduler) giveWay(t *task) {
	if t.hasTurn {
		deadline, _ := t.Deadline()
		t.left, t.hasTurn = time.Until(deadline), false
		t.endTurn()
		s.turn.Unlock()
	}
}

// mayWait returns why t cannot wait now, if it cannot.
func (s *scheduler) mayWait(t *task) error {
	if s.waiting+t.threads > maxWaiting {
		return rpc.Errorf(rpc.ResourceExhausted, "at most %d chunks, callbacks and their pcalls can wait at once", maxWaiting)
	}
	return nil
}

// wait lets other tasks run, and stops the clock, while block waits. Block must return
// when its context ends. If it fails, the task is stopped in a way that pcall cannot undo.
func (s *scheduler) wait(l *glua.LState, block func(context.Context) error) {
	t := taskOf(l)
	raiseFailure(l, s.mayWait(t))
	s.waiting += t.threads
	s.giveWay(t)
	err := block(t.caller)
	if closed := s.takeTurn(context.Background(), t); closed != nil {
		err = closed
	}
	s.waiting -= t.threads
	if err == nil {
		err = t.caller.Err()
	}
	if err != nil {
		t.stop(l, rpc.Errorf(rpc.CodeOf(err), "the chunk was stopped while it waited: %s", status.Detail(err)))
	}
	t.check(l)
}

// check stops a task that rpc.stop was meant for.
func (t *task) check(l *glua.LState) {
	if t.epoch.over {
		t.stop(l, errStopped)
	}
}

func (t *task) stop(l *glua.LState, why error) {
	t.stopped = why
	t.endTurn()
	raise(l, why)
}

// afterEnd calls f once the task has ended, which may be now.
func (t *task) afterEnd(f func()) {
	if t.ended {
		f()
	} else {
		t.atEnd = append(t.atEnd, f)
	}
}
