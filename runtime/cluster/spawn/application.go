package spawn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An Application owns processes, and tells them of each other. Its methods may be
// called from goroutines and from fibers.
type Application struct {
	name    string
	key     *rpc.Key
	roster  roster
	printer printer

	mu      sync.Mutex
	started int
	running map[*Process]bool
	closed  bool
}

// NewApplication returns an application whose processes, and their daemons, are
// handed key. One from rpc.NewKey lets them call each other and nobody else.
func NewApplication(name string, key *rpc.Key) *Application {
	return &Application{name: name, key: key, running: map[*Process]bool{}}
}

// Start starts a job's processes, and returns once all are running. If one cannot
// start or ctx ends first, it kills the others. After that ctx does not matter.
func (a *Application) Start(ctx context.Context, job Job) ([]*Process, error) {
	if err := cmp.Or(ctx.Err(), job.check()); err != nil {
		return nil, err
	}
	machines, err := job.machines()
	if err != nil {
		return nil, err
	}
	key, err := cmp.Or(job.Key, a.key).Reveal()
	if err != nil {
		return nil, err
	}
	launch := protocol.Launch{
		Program: job.Program, Args: slices.Clone(job.Args), Env: slices.Clone(job.Env), Grace: cmp.Or(job.Grace, defaultGrace),
		Application: a.name, Count: cmp.Or(job.Count, len(machines)), Key: key,
	}
	processes, err := a.launch(context.WithoutCancel(ctx), launch, machines, job.Output)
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

func (a *Application) launch(ctx context.Context, launch protocol.Launch, machines []machine, output func(Line)) ([]*Process, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, fmt.Errorf("the application %q is closed", a.name)
	}
	processes := make([]*Process, launch.Count)
	for i := range processes {
		launch.Index = a.started
		launch.Name = fmt.Sprintf("%s.%d", strings.TrimSuffix(filepath.Base(launch.Program), ".exe"), launch.Index)
		p := newProcess(a, launch.Name, machines[launch.Index%len(machines)], output)
		processes[i], a.running[p] = p, true
		a.started++
		go p.run(ctx, launch)
	}
	return processes, nil
}

func (a *Application) forget(p *Process) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.running, p)
}

// Close stops every process as [Process.Stop] does, and waits for them and their
// output. No more can be started.
func (a *Application) Close() {
	a.mu.Lock()
	a.closed = true
	running := slices.Collect(maps.Keys(a.running))
	a.mu.Unlock()
	for _, p := range running {
		p.Stop()
	}
	for _, p := range running {
		_ = p.Wait(context.Background())
	}
}

// Join makes the owner a member too, as [cluster.Join] does. Its node needs the
// application's key, or one issued from it, and an address that the processes reach.
func (a *Application) Join(ctx context.Context, node *rpc.Node, options ...cluster.Option) (*cluster.App, error) {
	if addr, err := netip.ParseAddrPort(node.Addr()); err == nil && addr.Addr().IsUnspecified() {
		return nil, errors.New("the processes cannot tell where to reach this node: listen at one address, or use rpc.Advertise")
	}
	return cluster.Join(ctx, node, a.name, ownersRoster{&a.roster, node.Addr()}, options...)
}

// Source returns the addresses of the processes that have called [Member.Join]
// and still run, and the owner's if it has joined. It suits [cluster.Follow].
func (a *Application) Source() cluster.Source { return &a.roster }
