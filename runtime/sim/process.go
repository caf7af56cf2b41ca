package sim

import (
	"crypto/x509"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/hooks"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// A process is one life of a Node, from boot to crash. It is the Host of
// everything that runs there.
type process struct {
	world *World
	node  *Node
	// The runtime and the application have an rng each, so that neither changes the other's numbers.
	random, userRandom *rng
	dead, booted       atomic.Bool
	// history is a hash of all that the process has done; see explorer.
	history, created atomic.Uint64
	// With the overlay, the process owns goroutines, and turns has the random numbers for scheduling them.
	owner  hooks.Owner
	turns  *rng
	pacing pacing

	// Guarded by the agenda.
	suspension suspension
	lastWatch  *watch

	// Guarded by the world.
	rpc       *rpc.Node
	engines   []*engine.Node
	loops     []*sched.Loop
	listeners map[string]*listener
	ports     int
	jobs      int
	unstarted []func() // jobs that wait for the boot
}

var _ setup.Simulator = (*process)(nil)

func (p *process) nextID() uint64 { return mix(p.history.Load(), p.created.Add(1)) }

func (p *process) remember(what uint64) {
	p.history.Store(mix(p.history.Load(), what))
	p.created.Store(0)
}

// Go implements sched.Host.
func (p *process) Go(role sched.Role, f func()) {
	if role == sched.Plumbing {
		p.spawn(plumbing, f)
	} else {
		p.spawn(chosen, f)
	}
}

// after runs fire once d has passed.
func (p *process) after(d time.Duration, c class, label string, fire func()) *task {
	t := &task{proc: p, class: c, id: p.nextID(), label: label, fire: fire}
	p.world.scheduler.schedule(t, d)
	return t
}

// AfterFunc implements sched.Host.
func (p *process) AfterFunc(d time.Duration, f func()) func() bool {
	p.world.outsiders.noteCaller()
	t := p.after(p.shorten(d), chosen, "timer", f)
	return func() bool { return p.world.agenda.cancel(t) }
}

// Yield implements sched.Host.
func (p *process) Yield() { sched.Yield() }

// Uint64 implements sched.Host.
func (p *process) Uint64() uint64 { return p.random.Uint64() }

// Choose picks among a select's ready cases, so that Explore tries each.
func (p *process) Choose(n int) int { return p.world.choose(p.random, n) }

// Simulated implements sched.Host.
func (p *process) Simulated() bool { return true }

// AdoptLoop implements sched.Simulator.
func (p *process) AdoptLoop(l *sched.Loop) {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	p.loops = append(p.loops, l)
}

// Panicked implements sched.Simulator.
func (p *process) Panicked(where string, cause any) {
	p.notePanic(where, cause)
	runtime.Goexit()
}

// notePanic fails the run. A nil cause stands for runtime.Goexit.
func (p *process) notePanic(where string, cause any) {
	w := p.world
	if w.outcome.isStopped() {
		return
	}
	stack := callerStack()
	if err, ok := cause.(*sched.Panic); ok {
		cause, stack = err.Value, err.Stack
	}
	what := fmt.Sprintf("panic in %s: %v", where, cause)
	if cause == nil || fmt.Sprint(cause) == sched.ErrGoexit.Error() || fmt.Sprint(cause) == "runtime.Goexit" {
		what = where + " called runtime.Goexit, as t.Fatal does"
	}
	w.outcome.fail(p.node, "panic in "+where, what, ownFrames(stack))
}

// Configure implements setup.Simulator.
func (p *process) Configure(c *engine.Config) {
	e := endpoint{p, c.Timings.WithDefaults()}
	if c.Transport = e; c.Tuned {
		c.DialRoad = e.dialRoad
	}
	c.Identify = func(chain []*x509.Certificate) (export.Identity, error) {
		return export.Identity{Name: chain[0].Subject.CommonName, SameKey: true}, nil
	}
	if c.Log == nil {
		c.Log = p.logger()
	}
}

// Adopt implements setup.Simulator.
func (p *process) Adopt(n *engine.Node) {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	p.engines = append(p.engines, n)
}

// logger returns one that writes to the trace.
func (p *process) logger() *slog.Logger {
	if !p.world.plan.traced {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(logWriter{p.node}, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
}

type logWriter struct{ node *Node }

func (l logWriter) Write(line []byte) (int, error) {
	l.node.record(trace.Note, "%s", strings.TrimSpace(string(line)))
	return len(line), nil
}

// asHost puts a node on p, whoever makes it.
func (p *process) asHost() rpc.NodeOption {
	return *opaque.New[rpc.NodeOption](func(s *setup.Settings) error {
		s.Host = p
		return nil
	})
}
