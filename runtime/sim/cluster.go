package sim

import (
	"crypto/x509"
	"crypto/x509/pkix"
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
}

func (c *cluster) newNode(name string) *Node {
	w := c.world
	n := &Node{world: w, name: name, id: hashOf(name)}
	n.certificate = []*x509.Certificate{{Subject: pkix.Name{CommonName: name}}}
	n.random = newStream(w.plan.seed, "node", n.id)
	n.disk.Await = w.scheduler.awaitDisk
	n.disk.Note = func(format string, args ...any) {
		if w.tracer.enabled() {
			n.record(trace.Note, "disk: "+format, args...)
		}
	}
	return n
}

func (c *cluster) add(name string, boot func(*Node), client bool) *Node {
	w := c.world
	if name == "" || strings.ContainsAny(name, ":@[]") || trace.OneLine(name) != name || isLoopback(name) {
		w.misuse("%q cannot be a node's name: give a host name without a port", name)
	}
	n := c.newNode(name)
	n.boot, n.client = boot, client
	w.mu.Lock()
	taken := c.byName[name] != nil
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

func (p *process) addJobs(n int) {
	p.jobs += n
	if p.world.cluster.jobs += n; p.world.cluster.jobs == 0 {
		p.world.cluster.jobsDone.Broadcast()
	}
}
