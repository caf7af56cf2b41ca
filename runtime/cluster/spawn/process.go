package spawn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A Process is a spawned process, as its owner sees it.
type Process struct {
	app     *Application
	claim   protocol.Process
	machine machine
	output  func(Line)

	started, ended       *loop.Future[struct{}]
	setStarted, setEnded func(struct{}, error)
	address              loop.Observable[address]

	stopping, killing context.Context // killing implies stopping
	stop, kill        context.CancelFunc
}

// An address is where a process listens, or why it never will. It is zero until either is known.
type address struct {
	addr string
	err  error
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

func newProcess(a *Application, claim protocol.Process, m machine, output func(Line)) *Process {
	p := &Process{app: a, claim: claim, machine: m, output: output}
	p.started, p.setStarted = loop.NewFuture[struct{}]()
	p.ended, p.setEnded = loop.NewFuture[struct{}]()
	p.killing, p.kill = context.WithCancel(context.Background())
	p.stopping, p.stop = context.WithCancel(p.killing)
	return p
}

// Name returns the program's name and the process's index, such as "worker.0".
func (p *Process) Name() string { return p.claim.Name }

// Addr waits until the process calls [Member.Join], and returns where it listens.
// During a restart it waits for that again.
func (p *Process) Addr(ctx context.Context) (addr string, err error) {
	for a, waitErr := range p.address.Watch(ctx) {
		if addr, err = a.addr, cmp.Or(waitErr, a.err); addr != "" || err != nil {
			break
		}
	}
	return addr, err
}

// Stop asks the process and its descendants to end, with SIGTERM or on Windows
// Ctrl-Break, and kills them after the job's Grace. It does not wait. The process
// is not restarted, even if it was waiting for that.
func (p *Process) Stop() { p.stop() }

// Kill is Stop, but ends the process and its descendants at once.
func (p *Process) Kill() { p.kill() }

// Wait waits until the process has ended for good and all its output has been delivered.
// The error is nil for the exit code zero, and wraps an [*ExitError] for any other.
// Otherwise ctx has ended, its output could not be written, it could not be restarted,
// or the daemon was lost, which also ends the process.
func (p *Process) Wait(ctx context.Context) error {
	_, err := p.ended.Await(ctx)
	return err
}

func (p *Process) where() string {
	if p.machine.addr != "" {
		return p.Name() + " on " + p.machine.addr
	}
	return p.Name()
}

func (p *Process) run(ctx context.Context, launch protocol.Launch, policy restarts) {
	err := p.keepRunning(ctx, launch, policy)
	if err != nil {
		err = fmt.Errorf("%s: %w", p.where(), err)
	}
	p.app.forget(p)
	p.setStarted(struct{}{}, err)
	if p.address.Get().addr == "" {
		p.address.Set(address{err: errors.Join(fmt.Errorf("%s ended without joining", p.where()), err)})
	}
	p.setEnded(struct{}{}, err)
}

// keepRunning runs the process until it is not to be restarted, and returns its last outcome.
func (p *Process) keepRunning(ctx context.Context, launch protocol.Launch, policy restarts) error {
	last := p.follow(ctx, launch)
	if last.began.IsZero() {
		return last.err
	}
	for last.err != nil && last.outputErr == nil && p.stopping.Err() == nil {
		wait, ok := policy.next(last.lasted())
		if !ok {
			return policy.giveUp(last.err)
		}
		if last.lostDaemon {
			wait = max(wait, launch.Grace) // the daemon may still be stopping it
		}
		p.address.Set(address{})
		p.app.notify("%s: %v; restart %d of %d in %v", p.where(), last.err, policy.used, policy.limit, wait)
		if loop.Sleep(p.stopping, wait) != nil {
			break
		}
		launch.Port, launch.Members = cmp.Or(last.port, launch.Port), len(p.app.Names())+1
		next := p.follow(ctx, launch)
		if next.began.IsZero() && p.stopping.Err() != nil {
			break
		}
		last = next
	}
	return cmp.Or(last.err, last.outputErr)
}

// An attempt is how one run of a process went.
type attempt struct {
	began          time.Time // zero if it did not start
	port           uint16    // zero if it did not join
	lostDaemon     bool
	err, outputErr error
}

func (a attempt) lasted() time.Duration {
	if a.began.IsZero() {
		return 0
	}
	return time.Since(a.began)
}

// follow runs the process once, and handles its events up to the last.
func (p *Process) follow(ctx context.Context, launch protocol.Launch) (a attempt) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A restart that is still dialling a lost daemon must not hold up a stop.
	onceStarted := func() bool { return false }
	if p.started.Ready() {
		onceStarted = context.AfterFunc(p.stopping, cancel)
	}
	defer onceStarted()
	stdout, stderr := splitter{process: p}, splitter{process: p, stderr: true}
	defer func() {
		stdout.close()
		stderr.close()
		a.outputErr = cmp.Or(stdout.lost, stderr.lost)
	}()

	a.err = errors.New("the daemon reported no exit")
	rosters := make(chan []string)
	for event, err := range p.machine.run(ctx, launch, p.orders(ctx, rosters)) {
		switch {
		case err != nil && !a.began.IsZero():
			a.err, a.lostDaemon = fmt.Errorf("lost its daemon: %w", err), true
			return a
		case err != nil:
			a.err = fmt.Errorf("cannot start: %w", err)
			return a
		case event.PID != 0:
			onceStarted()
			a.began = time.Now()
			p.setStarted(struct{}{}, nil)
		case event.Port != 0:
			a.port = event.Port
			joined := p.claim
			joined.Addr = net.JoinHostPort(p.machine.host, strconv.Itoa(int(event.Port)))
			p.app.roster.put(joined)
			defer p.app.roster.put(p.claim)
			go p.passRosters(ctx, rosters)
			p.address.Set(address{addr: joined.Addr})
		case event.Exit != nil && event.Exit.Code == 0:
			a.err = nil
		case event.Exit != nil:
			a.err = &ExitError{event.Exit.Code, event.Exit.Signal}
		}
		stdout.write(event.Stdout)
		stderr.write(event.Stderr)
	}
	return a
}

// passRosters offers the newest roster to orders, until ctx ends.
func (p *Process) passRosters(ctx context.Context, rosters chan<- []string) {
	for addrs, err := range p.app.roster.addrs.Watch(ctx) {
		if err != nil {
			return
		}
		select {
		case rosters <- addrs:
		case <-ctx.Done():
		}
	}
}

func (p *Process) orders(ctx context.Context, rosters <-chan []string) orderStream {
	return func(yield func(protocol.Order, error) bool) {
		stop, kill := p.stopping.Done(), p.killing.Done()
		for {
			var order protocol.Order
			select {
			case <-stop:
				// A process that is being killed gets no SIGTERM first.
				stop, order.Stop, order.Kill = nil, true, p.killing.Err() != nil
			case <-kill:
				kill, order.Kill = nil, true
			case order.Roster = <-rosters:
			case <-ctx.Done():
				return
			}
			if !yield(order, nil) {
				return
			}
		}
	}
}
