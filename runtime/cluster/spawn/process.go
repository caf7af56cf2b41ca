package spawn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A Process is a spawned process, as its owner sees it.
type Process struct {
	app     *Application
	name    string
	machine machine
	output  func(Line)

	started, ended       *loop.Future[struct{}]
	setStarted, setEnded func(struct{}, error)
	addr                 *loop.Future[string]
	setAddr              func(string, error)

	signals    chan protocol.Order // has room for one Stop and one Kill
	stop, kill func()
	rosters    chan []string
}

// An ExitError says that a process ended without success.
type ExitError struct {
	// Code is the exit code or, as in a shell, 128 plus the number of the signal.
	Code int
	// Signal describes the signal that ended the process, if one did.
	Signal string
}

func (e *ExitError) Error() string {
	if e.Signal != "" {
		return "signal: " + e.Signal
	}
	return fmt.Sprint("exit code ", e.Code)
}

func newProcess(a *Application, name string, m machine, output func(Line)) *Process {
	p := &Process{app: a, name: name, machine: m, output: output, signals: make(chan protocol.Order, 2), rosters: make(chan []string)}
	p.started, p.setStarted = loop.NewFuture[struct{}]()
	p.ended, p.setEnded = loop.NewFuture[struct{}]()
	p.addr, p.setAddr = loop.NewFuture[string]()
	p.stop = sync.OnceFunc(func() { p.signals <- protocol.Order{Stop: true} })
	p.kill = sync.OnceFunc(func() { p.signals <- protocol.Order{Kill: true} })
	return p
}

// Name returns the program's name and the process's index, such as "worker.0".
func (p *Process) Name() string { return p.name }

// Addr waits until the process calls [Member.Join], and returns where it listens.
func (p *Process) Addr(ctx context.Context) (string, error) { return p.addr.Await(ctx) }

// Stop asks the process and its descendants to end, with SIGTERM or on Windows
// Ctrl-Break, and kills them after the job's Grace. It does not wait.
func (p *Process) Stop() { p.stop() }

// Kill ends the process and its descendants at once. It does not wait.
func (p *Process) Kill() { p.kill() }

// Wait waits until the process has ended and all its output has been delivered.
// The error is nil for the exit code zero, and wraps an [*ExitError] for any other.
// Otherwise ctx has ended, its output could not be written, or the
// daemon was lost, which also ends the process.
func (p *Process) Wait(ctx context.Context) error {
	_, err := p.ended.Await(ctx)
	return err
}

func (p *Process) run(ctx context.Context, launch protocol.Launch) {
	err := p.follow(ctx, launch)
	where := p.name
	if p.machine.addr != "" {
		where += " on " + p.machine.addr
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", where, err)
	}
	p.app.forget(p)
	p.setStarted(struct{}{}, err)
	p.setAddr("", errors.Join(fmt.Errorf("%s ended without joining", where), err))
	p.setEnded(struct{}{}, err)
}

// follow handles the process's events, up to the last.
func (p *Process) follow(ctx context.Context, launch protocol.Launch) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stdout, stderr := splitter{process: p}, splitter{process: p, stderr: true}
	defer func() {
		stdout.close()
		stderr.close()
		err = cmp.Or(err, stdout.lost, stderr.lost)
	}()

	outcome := errors.New("the daemon reported no exit")
	for event, err := range p.machine.Run(ctx, launch, p.orders(ctx)) {
		switch {
		case err != nil && p.started.Ready():
			return fmt.Errorf("lost its daemon: %w", err)
		case err != nil:
			return fmt.Errorf("cannot start: %w", err)
		case event.PID != 0:
			p.setStarted(struct{}{}, nil)
		case event.Port != 0:
			addr := net.JoinHostPort(p.machine.host, strconv.Itoa(int(event.Port)))
			defer p.app.roster.add(addr)()
			go p.passRosters(ctx)
			p.setAddr(addr, nil)
		case event.Exit != nil && event.Exit.Code == 0:
			outcome = nil
		case event.Exit != nil:
			outcome = &ExitError{event.Exit.Code, event.Exit.Signal}
		}
		stdout.write(event.Stdout)
		stderr.write(event.Stderr)
	}
	return outcome
}

// passRosters offers the newest roster to orders, until ctx ends.
func (p *Process) passRosters(ctx context.Context) {
	for addrs, err := range p.app.roster.addrs.Watch(ctx) {
		if err != nil {
			return
		}
		select {
		case p.rosters <- addrs:
		case <-ctx.Done():
		}
	}
}

func (p *Process) orders(ctx context.Context) orderStream {
	return func(yield func(protocol.Order, error) bool) {
		for {
			var order protocol.Order
			select {
			case order = <-p.signals:
			case order.Roster = <-p.rosters:
			case <-ctx.Done():
				return
			}
			if !yield(order, nil) {
				return
			}
		}
	}
}
