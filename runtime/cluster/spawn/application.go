package spawn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An Application owns processes, and tells them of each other. Its methods may be
// called from goroutines and from fibers.
type Application struct {
	// OnNotice, if set before the first call of a method, is told of each restart and
	// its cause, and of what [Application.Share] finds. It is called as Job.Output is.
	// By default the text goes to this process's standard error.
	OnNotice func(text string)

	name    string
	key     *rpc.Key
	roster  *roster
	board   board
	printer printer

	mu      sync.Mutex
	sharing *sharing // nil unless it is shared
	used    bool     // by Start or Share
	running map[*Process]bool
	closed  bool
}

// NewApplication returns an application whose processes, and their daemons, are
// handed key. One from rpc.NewKey lets them call each other and nobody else.
func NewApplication(name string, key *rpc.Key) *Application {
	return &Application{name: name, key: key, roster: newRoster(), board: localBoard(), running: map[*Process]bool{}}
}

// Share makes this application one with those of other owners that share the same name
// and key, as the package's documentation describes. Call it once, before Start.
//
// It finds the owners on this machine, and Start finds those that use a job's daemons. For
// any others, give the address of one of their members. Not reaching that is an error.
func (a *Application) Share(ctx context.Context, members ...string) error {
	a.mu.Lock()
	late := a.used || a.closed
	a.used = true
	a.mu.Unlock()
	if late {
		return fmt.Errorf("the application %q can be shared only once, before it is started or closed", a.name)
	}
	s, err := share(ctx, a, members)
	if err != nil {
		return fmt.Errorf("cannot join the application %q: %w", a.name, err)
	}
	a.mu.Lock()
	closed := a.closed
	a.sharing = s
	a.mu.Unlock()
	if closed {
		s.close()
		return a.errClosed()
	}
	return nil
}

func (a *Application) errClosed() error { return fmt.Errorf("the application %q is closed", a.name) }

func (a *Application) notify(format string, args ...any) {
	_ = loop.Blocking(func() error {
		a.printer.notify(a.OnNotice, fmt.Sprintf(format, args...))
		return nil
	})
}

// Start starts a job's processes, and returns once all are running. If one cannot
// start or ctx ends first, it kills the others. After that ctx does not matter.
func (a *Application) Start(ctx context.Context, job Job) ([]*Process, error) {
	if err := cmp.Or(ctx.Err(), job.check()); err != nil {
		return nil, err
	}
	key, err := cmp.Or(job.Key, a.key).Reveal()
	if err != nil {
		return nil, err
	}
	machines, claimed, err := a.place(ctx, job)
	if err != nil {
		return nil, err
	}
	processes, err := a.launch(context.WithoutCancel(ctx), job, key, machines, claimed)
	for _, p := range processes {
		if _, err = p.started.Await(ctx); err != nil {
			break
		}
	}
	if err != nil {
		for _, p := range processes {
			p.Kill()
		}
		for _, p := range processes {
			_ = p.Wait(ctx)
		}
		return nil, err
	}
	return processes, nil
}

// place chooses a job's machines, and claims indexes for its processes.
func (a *Application) place(ctx context.Context, job Job) (machines []machine, claimed []protocol.Process, err error) {
	if machines, err = job.daemons(); err != nil {
		return nil, nil, err
	}
	a.mu.Lock()
	s := a.sharing
	a.used = true
	a.mu.Unlock()

	if err := s.meet(ctx, machines); err != nil {
		return nil, nil, err
	}
	if machines, err = make(routes).machines(ctx, machines, job.Host, a.roster.others()); err != nil {
		return nil, nil, err
	}
	program := strings.TrimSuffix(filepath.Base(job.Program), ".exe")
	describe := func(index int) protocol.Process {
		return protocol.Process{Index: index, Name: fmt.Sprintf("%s.%d", program, index), Host: machines[index%len(machines)].host}
	}
	// Of two owners that claim an index at once, at least one hears of it from a registry that they share.
	for wait := 5 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		claimed = a.roster.claim(cmp.Or(job.Count, len(machines)), describe)
		if err = s.settle(ctx); err == nil && a.roster.confirm(claimed) {
			s.announce(machines[0].host)
			return machines, claimed, nil
		}
		a.roster.remove(claimed...)
		if err != nil {
			return nil, nil, err
		}
		if err := loop.Sleep(ctx, wait+rand.N(4*wait)); err != nil {
			return nil, nil, err
		}
	}
}

func (a *Application) launch(ctx context.Context, job Job, key []byte, machines []machine, claimed []protocol.Process) ([]*Process, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		a.roster.remove(claimed...)
		return nil, a.errClosed()
	}
	launch := protocol.Launch{
		Program: job.Program, Args: slices.Clone(job.Args), Env: slices.Clone(job.Env), Grace: cmp.Or(job.Grace, defaultGrace),
		Application: a.name, Count: len(claimed), Key: key, Members: len(a.Names()) + len(claimed),
	}
	processes := make([]*Process, len(claimed))
	for i, claim := range claimed {
		launch.Index, launch.Name = claim.Index, claim.Name
		p := newProcess(a, claim, machines[claim.Index%len(machines)], job.Output)
		processes[i], a.running[p] = p, true
		go p.run(ctx, launch, restarts{limit: job.Restarts, backoff: cmp.Or(job.Backoff, defaultBackoff)})
	}
	return processes, nil
}

func (a *Application) forget(p *Process) {
	a.roster.remove(p.claim)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.running, p)
}

// Close stops every process as [Process.Stop] does, and waits for them and their
// output. No more can be started. Those of other owners go on.
func (a *Application) Close() {
	a.mu.Lock()
	a.closed = true
	running, s := slices.Collect(maps.Keys(a.running)), a.sharing
	a.mu.Unlock()
	for _, p := range running {
		p.Stop()
	}
	for _, p := range running {
		_ = p.Wait(context.Background())
	}
	s.close()
}

// Join makes the owner a member too, as [cluster.Join] does. Its node needs the
// application's key, or one issued from it, and an address that the processes reach.
func (a *Application) Join(ctx context.Context, node *rpc.Node, options ...cluster.Option) (*cluster.App, error) {
	if addr, err := netip.ParseAddrPort(node.Addr()); err == nil && addr.Addr().IsUnspecified() {
		return nil, errors.New("the processes cannot tell where to reach this node: listen at one address, or use rpc.Advertise")
	}
	return cluster.Join(ctx, node, a.name, ownersRoster{a.roster, node.Addr()}, options...)
}

// Source returns the addresses of the processes that have called [Member.Join]
// and still run, and the owner's if it has joined. It suits [cluster.Follow]. In a
// shared application it has those of the other owners too.
func (a *Application) Source() cluster.Source { return a.roster }

// Names returns the names of the processes that [Application.Source] lists, by address.
func (a *Application) Names() map[string]string { return a.roster.names() }
