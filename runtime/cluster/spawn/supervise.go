package spawn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/proc"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type (
	orderStream = iter.Seq2[protocol.Order, error]
	eventStream = iter.Seq2[protocol.Event, error]
)

// thisMachine runs an owner's processes as the owner could itself: any program,
// in the owner's folder and environment.
func thisMachine(host string) machine {
	return machine{host: host, run: func(ctx context.Context, launch protocol.Launch, orders orderStream) eventStream {
		return asStream(ctx, func(ctx context.Context, report func(protocol.Event)) error {
			cmd := exec.Command(launch.Program, launch.Args...)
			cmd.Env = append(os.Environ(), launch.Env...)
			return supervise(ctx, cmd, host, launch, orders, report)
		})
	}}
}

// A supervisor looks after one process tree.
type supervisor struct {
	tree   *proc.Tree
	events chan protocol.Event       // unbuffered, which is the back pressure
	roster loop.Observable[[]string] // nil until the owner sends one

	stopping, killing context.Context
	stop, kill        context.CancelFunc
	killed            atomic.Bool
}

// supervise runs cmd and returns when its whole tree has ended, or at once with
// an error if it cannot start. The process is stopped when ctx ends.
func supervise(ctx context.Context, cmd *exec.Cmd, host string, launch protocol.Launch, orders orderStream, report func(protocol.Event)) error {
	cmd.Env = append(cmd.Env, fmt.Sprint("RPCD_INDEX=", launch.Index), fmt.Sprint("RPCD_COUNT=", launch.Count))
	tree, err := proc.Start(cmd)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return rpc.Errorf(rpc.NotFound, "%w", err)
	}
	if err != nil {
		return rpc.Errorf(rpc.FailedPrecondition, "%w", err)
	}
	s := &supervisor{tree: tree, events: make(chan protocol.Event)}
	s.stopping, s.stop = context.WithCancel(ctx)
	s.killing, s.kill = context.WithCancel(context.Background())
	go s.obey(orders)
	go s.inform(ticket{launch.Application, launch.Name, launch.Index, launch.Count, launch.Key, host, launch.Port, launch.Members})
	go s.run(launch.Grace)

	report(protocol.Event{PID: tree.PID()})
	for event := range s.events {
		report(event)
	}
	return nil
}

// asStream turns run, which reports events until its process has ended, into a
// stream. If the stream's reader leaves, run's context ends.
func asStream(ctx context.Context, run func(ctx context.Context, report func(protocol.Event)) error) eventStream {
	return func(yield func(protocol.Event, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		heard := true
		err := run(ctx, func(e protocol.Event) {
			if heard = heard && yield(e, nil); !heard {
				stop()
			}
		})
		if err != nil {
			yield(protocol.Event{}, err)
		}
	}
}

// obey never waits for the process or for its output, so neither can hold up a stop.
func (s *supervisor) obey(orders orderStream) {
	defer s.stop()
	for order, err := range orders {
		switch {
		case err != nil:
			return
		case order.Kill:
			s.kill()
		case order.Stop:
			s.stop()
		case order.Roster != nil:
			s.roster.Set(order.Roster)
		}
	}
}

// inform sends the process its ticket, and then each roster.
func (s *supervisor) inform(t ticket) {
	to := json.NewEncoder(s.tree.To)
	if to.Encode(t) != nil {
		return
	}
	for addrs, err := range s.roster.Watch(s.killing) {
		if err != nil || addrs != nil && to.Encode(rosterUpdate{addrs}) != nil {
			return
		}
	}
}

func (s *supervisor) run(grace time.Duration) {
	defer close(s.events)
	var exit protocol.Exit
	var running, arriving sync.WaitGroup
	running.Go(func() {
		exit.Code, exit.Signal = s.tree.Wait()
		s.stop() // its descendants, if any are left
	})
	running.Go(func() { s.relay(s.tree.Stdout, func(b []byte) protocol.Event { return protocol.Event{Stdout: b} }) })
	running.Go(func() { s.relay(s.tree.Stderr, func(b []byte) protocol.Event { return protocol.Event{Stderr: b} }) })
	arriving.Go(s.awaitArrival)
	go func() {
		running.Wait()
		s.kill()
	}()

	select {
	case <-s.stopping.Done():
		s.tree.Terminate()
	case <-s.killing.Done():
	}
	select {
	case <-time.After(grace):
		s.kill()
	case <-s.killing.Done():
	}
	s.tree.Kill()
	s.killed.Store(true)
	for _, pipe := range []*os.File{s.tree.Stdout, s.tree.Stderr} {
		_ = pipe.SetReadDeadline(time.Now())
	}
	running.Wait()
	s.tree.Close()
	arriving.Wait()
	s.events <- protocol.Event{Exit: &exit}
}

func (s *supervisor) awaitArrival() {
	const maxArrival = 4 << 10
	var a arrival
	if json.NewDecoder(io.LimitReader(s.tree.From, maxArrival)).Decode(&a) == nil {
		s.events <- protocol.Event{Port: a.Port}
	}
}

// A process that has left the tree may hold its pipes open for ever. So after the
// kill, a pipe is read only until that has taken this long, not counting waits for
// the owner, or until it has given more than it could have held.
const (
	leftoverTime  = time.Second
	leftoverStep  = leftoverTime / 5
	leftoverBytes = 1 << 20
)

func (s *supervisor) relay(pipe *os.File, event func([]byte) protocol.Event) {
	buffer := make([]byte, 32<<10)
	var spent time.Duration
	for leftover := 0; leftover <= leftoverBytes && spent < leftoverTime; {
		late, began := s.killed.Load(), time.Now()
		if late {
			_ = pipe.SetReadDeadline(began.Add(leftoverStep))
		}
		n, err := pipe.Read(buffer)
		if late {
			// One long stall of this process must not use up the time.
			leftover, spent = leftover+n, spent+min(time.Since(began), leftoverStep)
		}
		if n > 0 {
			s.events <- event(slices.Clone(buffer[:n]))
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
	}
}
