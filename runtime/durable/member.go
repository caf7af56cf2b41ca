package durable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Config tunes a member. A zero field keeps its default, and a time must be at least 10 ms.
type Config struct {
	// Lease is how long the others wait for a silent member before they take over its work. The default is 5 s.
	Lease time.Duration
	// Idle is how long a key stays in memory without a call, and up to twice that. The default is 30 s.
	Idle time.Duration
	// Fibers is how many fibers of one function run here at once. Those that have left memory to wait do not count. The default is 1,000.
	Fibers int
	// Options, such as rpc.Allow, apply to the services through which members and tools call this member.
	Options []rpc.ServiceOption
}

// A Member is a node's part in the application that a store holds. It lasts until the
// node closes. Its methods may be called from fibers and from goroutines.
type Member struct {
	node   *rpc.Node
	config Config
	// tick is how often it renews its lease, and looks for what nobody has told it.
	tick time.Duration
	// working ends when the node starts to shut down.
	working     context.Context
	stopWorking context.CancelFunc

	// These belong to the node's loop.
	store     *batcher
	roster    *roster
	services  map[string]*service
	functions map[string]*function
	declared  map[string]bool // leaders, services and functions
	runs      uint64          // that it has named
	busy      loop.WaitGroup  // leaders and running fibers
}

// Join makes the node a member. It waits until the store has answered, or ctx has ended. A node can have one Member.
//
// To serve keys or run fibers, the node must listen at an address that all members can dial, itself included, or have rpc.Advertise.
// Join fails if the node listens and cannot dial itself within 10 s. If it listens only later, the member logs that.
// Handlers, leaders and fibers run on its loop, so they must block only in loop.Blocking or in a [Step].
func Join(ctx context.Context, node *rpc.Node, store Store, config Config) (*Member, error) {
	config.Lease, config.Idle, config.Fibers = cmp.Or(config.Lease, 5*time.Second), cmp.Or(config.Idle, 30*time.Second), cmp.Or(config.Fibers, 1000)
	if min(config.Lease, config.Idle) < 10*time.Millisecond || config.Fibers < 0 {
		return nil, fmt.Errorf("durable: Lease and Idle must be at least 10 ms, and Fibers positive, not %v, %v and %d", config.Lease, config.Idle, config.Fibers)
	}
	if _, err := reachableAddr(node); err != nil {
		return nil, err
	}
	if err := dialSelf(ctx, node); err != nil {
		return nil, err
	}
	m := &Member{node: node, config: config, tick: config.Lease / 5, services: map[string]*service{}, functions: map[string]*function{}, declared: map[string]bool{}}
	m.store = &batcher{store: store, node: node, patience: 2 * config.Lease}
	m.roster = &roster{node: node, store: m.store, length: config.Lease, tick: m.tick}
	if err := node.Do(ctx, m.checkFormat); err != nil {
		return nil, fmt.Errorf("durable: %w", err)
	}
	m.working, m.stopWorking = node.UntilDraining(context.Background())
	stored.RegisterMember(node, peerService{m}, rpc.OnLoop, config.Options...)
	stored.RegisterFibers(node, toolService{m}, rpc.OnLoop, config.Options...)
	node.Go(m.roster.keep, loop.Name("durable lease"))
	node.OnShutdown(func(ctx context.Context) { _ = node.Do(ctx, m.leave) }) // the lease runs out if this fails
	return m, nil
}

func (m *Member) checkFormat(ctx context.Context) error {
	for pause := m.backoff(); ; {
		r, err := m.store.get(ctx, formatKey)
		switch {
		case err == nil && r.Version == Absent:
			_, err = m.store.commit(ctx, Change{Key: formatKey, Action: Put, Value: []byte(format)})
		case err == nil && string(r.Value) != format:
			return fmt.Errorf("the store's records have format %q, and this release reads %q; upgrade it", r.Value, format)
		case err == nil:
			return nil
		}
		if err != nil && loop.Sleep(ctx, pause()) != nil {
			return err
		}
	}
}

// backoff returns the pauses between attempts.
func (m *Member) backoff() (next func() time.Duration) {
	pause := m.tick / 256
	return func() time.Duration {
		pause = min(2*pause+1, m.tick)
		return pause
	}
}

// declare runs start on the node's loop and waits for it. It panics if the member has been given the same thing before.
func (m *Member) declare(what string, start func()) {
	again := false
	_ = m.node.Do(context.Background(), func(context.Context) error { // a closed node needs nothing
		if again, m.declared[what] = m.declared[what], true; !again {
			start()
		}
		return nil
	})
	if again {
		panic("durable: the member has " + what + " already")
	}
}

// leave hands the member's work over. It keeps its lease, for the calls that it makes while the node drains.
func (m *Member) leave(ctx context.Context) error {
	m.stopWorking()
	ctx, cancel := context.WithTimeout(ctx, m.config.Lease)
	defer cancel()
	// Steps that are under way get a tick to finish, so that they need not run again.
	grace, stop := context.WithTimeout(ctx, m.tick)
	defer stop()
	_ = m.busy.Wait(grace)
	return errors.Join(m.roster.withdraw(ctx), m.busy.Wait(ctx))
}

// peerService is what other members call.
type peerService struct{ *Member }

func (p peerService) Refresh(context.Context) error {
	p.roster.refresh()
	p.roster.vacancy.raise()
	return nil
}

func (p peerService) Call(ctx context.Context, service, key, method string, request []byte, claim stored.Claim) (stored.Reply, error) {
	s := p.services[service]
	if s == nil || !p.roster.owns(s.offer, key) {
		p.roster.refresh()
		return stored.Reply{Verdict: stored.Moved}, nil
	}
	return s.call(ctx, key, method, request, claim)
}

func (p peerService) Wake(_ context.Context, function, id string) error {
	if f := p.functions[function]; f != nil {
		f.wake(id)
	}
	return nil
}

func (p peerService) Watch(ctx context.Context, function, id string) (stored.Fiber, error) {
	f := p.functions[function]
	if f == nil {
		return stored.Fiber{}, rpc.Errorf(rpc.Unavailable, "%s does not run %s", p.node.Addr(), function)
	}
	return f.watch(ctx, id)
}
