package sim

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"strings"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// A cluster lists a run's nodes and their processes. It is guarded by the world.
type cluster struct {
	world     *World
	nodes     []*Node
	byName    map[string]*Node
	processes []*process // those that have crashed too
	jobs      int        // functions given to Node.Go that have yet to return
	jobsDone  sched.Cond
	releases  map[*process][]func() // given to Node.OnCrash, and not yet called
}

func (c *cluster) newNode(name string) *Node {
	w := c.world
	n := &Node{world: w, name: name, id: hashOf(name)}
	n.certificate = []*x509.Certificate{{Subject: pkix.Name{CommonName: name}}}
	n.random = newRNG(w.plan.seed, "node", n.id)
	n.clock.init(w.clock.start, newRNG(w.plan.seed, "clock", n.id))
	n.disk.Await, n.disk.Shorten = n.watchDisk, n.shortenWrite
	n.disk.Note = func(format string, args ...any) {
		if w.tracer.enabled() {
			n.record(trace.Note, "disk: "+format, args...)
		}
	}
	return n
}

// newProcess is called with the world locked.
func (c *cluster) newProcess(n *Node) *process {
	w := c.world
	n.lives++
	p := &process{
		world: w, node: n,
		random:     newRNG(w.plan.seed, "runtime", n.id, n.lives),
		userRandom: newRNG(w.plan.seed, "application", n.id, n.lives),
	}
	p.history.Store(mix(n.id, n.lives))
	p.own()
	n.proc.Store(p)
	c.processes = append(c.processes, p)
	return p
}

func (c *cluster) add(name string, boot func(*Node), client bool) *Node {
	w := c.world
	if name == "" || strings.ContainsAny(name, ":@[]") || trace.OneLine(name) != name || isLoopback(name) {
		w.misuse("%q cannot be a node's name: give a host name without a port", name)
	}
	n := c.newNode(name)
	n.boot, n.client = boot, client
	w.mu.Lock()
	taken := c.byName[name] != nil || name == w.script.node.name
	if !taken {
		c.byName[name], c.nodes = n, append(c.nodes, n)
		n.start(urgent)
	}
	w.mu.Unlock()
	if taken {
		w.misuse("there is a node called %q already", name)
	}
	w.afterScripted()
	return n
}

// allProcesses is for callers that do not hold the world's lock.
func (c *cluster) allProcesses() []*process {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	return c.processes // which is only appended to
}

func (c *cluster) addJobs(p *process, n int) {
	p.jobs += n
	if c.jobs += n; c.jobs == 0 {
		c.jobsDone.Broadcast()
	}
}

func (c *cluster) awaitJobs() {
	mu := &c.world.mu
	mu.Lock()
	defer mu.Unlock()
	for c.jobs > 0 && c.jobsDone.Wait(context.Background(), mu, "the clients to finish") == nil {
	}
}

// booting returns a node whose boot could go on and has not returned, or nil.
func (c *cluster) booting() *Node {
	for _, p := range c.allProcesses() {
		if p != c.world.script && !p.booted.Load() && p.answers() {
			return p.node
		}
	}
	return nil
}

// awaitBoots fails the run if a boot never returns.
func (c *cluster) awaitBoots() {
	w := c.world
	var stuck *Node
	if !w.Until(w.settings.timeLimit, func() bool { stuck = c.booting(); return stuck == nil }) {
		w.scheduler.failStuck("boot", fmt.Sprintf("the boot function of %s has not returned after %v of simulated time; sim.TimeLimit allows more", stuck, w.settings.timeLimit))
	}
}
