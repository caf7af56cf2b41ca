package sim

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/simdisk"
)

// A Node is a simulated machine. Its name and its disk outlive a crash, and its memory does not.
type Node struct {
	world       *World
	name        string
	id          uint64
	boot        func(*Node)
	client      bool
	certificate []*x509.Certificate
	random      *rng
	disk        simdisk.Disk
	clock       nodeClock
	proc        atomic.Pointer[process]

	// Guarded by the world.
	lives     uint64
	paused    bool   // by the script
	killed    bool   // the machine is up, with no process
	liftLimit func() // undoes LimitDisk
}

// Node adds a node that others reach by its name. Boot, which may be nil, runs
// on it now and after each restart, and should make all the node's state afresh.
// It registers services and starts fibers, and then returns. One that never returns fails the run.
func (w *World) Node(name string, boot func(n *Node)) *Node { return w.cluster.add(name, boot, false) }

// Client adds a node that no random fault crashes or kills, and calls [Node.Go] on it.
func (w *World) Client(name string, work func(ctx context.Context, node *rpc.Node) error) *Node {
	n := w.cluster.add(name, nil, true)
	n.Go(work)
	return n
}

// start is called with the world locked.
func (n *Node) start(c class) {
	p := n.world.cluster.newProcess(n)
	p.spawn(c, func() {
		p.suspension.boot = currentThread()
		if n.boot != nil {
			n.boot(n)
		}
		n.world.locked(func() {
			p.booted.Store(true)
			for _, start := range p.unstarted {
				p.after(0, chosen, "start", start)
			}
		})()
		p.listen()
	})
}

// listen opens the default port, once the process has booted and has its rpc.Node.
func (p *process) listen() {
	p.world.mu.Lock()
	node, taken := p.rpc, p.listeners[defaultPort] != nil
	p.world.mu.Unlock()
	if node != nil && !taken && p.booted.Load() {
		_ = node.Listen(":" + defaultPort) // fails only if the node has been closed
	}
}

// Name returns the node's host name, which is also the identity that it proves.
func (n *Node) Name() string { return n.name }

func (n *Node) String() string { return n.name }

// Addr returns the name with the default port, 7000. The name alone reaches that too.
func (n *Node) Addr() string { return net.JoinHostPort(n.name, defaultPort) }

// Up reports whether the node has booted, and has not crashed or been killed since.
func (n *Node) Up() bool {
	p := n.proc.Load()
	return p.booted.Load() && !p.dead.Load()
}

// Disk returns the node's files, which work until it next crashes or is killed.
func (n *Node) Disk() disk.FS { return n.disk.Mount() }

// RPC returns the rpc.Node of the node's present life. The first call makes it,
// with the options, and it listens at [Node.Addr] once boot has returned.
//
// Code that calls [rpc.NewNode] itself works as well: on a simulated node, that
// gives one on the simulated network.
func (n *Node) RPC(options ...rpc.NodeOption) *rpc.Node {
	w, p := n.world, n.proc.Load()
	w.mu.Lock()
	node := p.rpc
	w.mu.Unlock()
	if node != nil {
		if len(options) > 0 {
			w.misuse("%s has its rpc.Node already, so it is too late for options", n.name)
		}
		return node
	}
	// The key is never read: the simulated network vouches for every node's name.
	node, err := rpc.NewNode(new(rpc.Key), append([]rpc.NodeOption{p.asHost(), rpc.Advertise(n.Addr())}, options...)...)
	if err != nil {
		w.misuse("%s: %v", n.name, err)
	}
	w.mu.Lock()
	p.rpc = node
	w.mu.Unlock()
	p.listen()
	return node
}

// Go runs work as a fiber on the loop of [Node.RPC], once boot has returned. The
// run lasts until work returns or the node crashes, and fails if it returns an
// error. On a node that has crashed, Go does nothing.
func (n *Node) Go(work func(ctx context.Context, node *rpc.Node) error) {
	w, p := n.world, n.proc.Load()
	w.mu.Lock()
	defer w.mu.Unlock()
	if p.dead.Load() {
		return
	}
	w.cluster.addJobs(p, 1)
	start := func() {
		node := n.RPC()
		node.Go(func(ctx context.Context) {
			if err := work(ctx, node); err != nil {
				w.outcome.fail(n, "returned", fmt.Sprintf("%s: %v", n.name, err), "")
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			w.cluster.addJobs(p, -1)
		})
	}
	if p.booted.Load() {
		p.after(0, chosen, "start", start)
	} else {
		p.unstarted = append(p.unstarted, start)
	}
}
