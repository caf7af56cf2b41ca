package sim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

const (
	defaultPort   = "7000"
	firstFreePort = 49152

	// A dial is repeated, at twice the interval each time, until it times out.
	firstRetry = 200 * time.Millisecond
)

// An endpoint is a process's transport.
type endpoint struct {
	*process
	timings transport.Timings
}

func isLoopback(host string) bool { return host == "localhost" || host == "127.0.0.1" || host == "::1" }

func (p *process) freePort() string {
	for {
		p.ports++
		if port := strconv.Itoa(firstFreePort + p.ports); p.listeners[port] == nil {
			return port
		}
	}
}

func (endpoint) Close() {}

func (e endpoint) Listen(addr string) (transport.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	w := e.world
	w.explorer.touchAll()
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case host != "" && host != "0.0.0.0" && host != "::" && host != e.node.name && !isLoopback(host):
		return nil, fmt.Errorf("listen %s: this simulated node is called %s", addr, e.node.name)
	case e.listeners[port] != nil:
		return nil, fmt.Errorf("listen %s: address already in use", addr)
	case port == "0" || port == "":
		port = e.freePort()
	}
	if e.listeners == nil {
		e.listeners = map[string]*listener{}
	}
	l := &listener{proc: e.process, port: port, maxSilence: e.timings.Notice()}
	e.listeners[port] = l
	return l, nil
}

var errRefused = errors.New("connection refused: nothing listens on that port")

// Dial is refused by a node that does not listen. One that has crashed has no power, and is silent.
func (e endpoint) Dial(ctx context.Context, addr string) (transport.Conn, error) {
	host, port, err := addr, defaultPort, ctx.Err()
	if err == nil && strings.Contains(addr, ":") {
		host, port, err = net.SplitHostPort(addr)
	}
	if err != nil {
		return nil, err
	}
	w := e.world
	w.mu.Lock()
	target := w.cluster.byName[host]
	if host == "" || isLoopback(host) {
		target = e.node
	}
	if target == nil || target == w.script.node && target != e.node {
		w.mu.Unlock()
		return nil, fmt.Errorf("dial %s: no such host in the simulation", addr)
	}
	e.node.record(trace.Dial, "dials %s", addr)
	out, back := w.network.link(e.node, target), w.network.link(target, e.node)
	pause := out.latency() + back.latency()
	w.mu.Unlock()
	for waited, retry := time.Duration(0), firstRetry; waited < e.timings.Dial; retry *= 2 {
		if pause > 0 {
			if err := sched.Sleep(ctx, pause); err != nil {
				return nil, err
			}
		}
		if c, err := e.connect(out, back, port); c != nil || err != nil {
			return c, err
		}
		waited += pause
		pause = min(retry, e.timings.Dial-waited)
	}
	return nil, fmt.Errorf("no answer within %v", e.timings.Dial)
}

// connect returns neither a connection nor an error if no answer comes.
func (e endpoint) connect(out, back *link, port string) (transport.Conn, error) {
	w := e.world
	w.mu.Lock()
	defer w.mu.Unlock()
	server := out.to.proc.Load()
	l := server.listeners[port]
	if e.dead.Load() || !server.answers() || !out.open() || !back.open() {
		return nil, nil
	}
	if l == nil {
		return nil, errRefused
	}
	out.dials++
	id := mix(out.from.id, out.to.id, out.dials)
	near := &end{proc: e.process, link: out, id: mix(id, 0), remote: l.Addr(), maxSilence: e.timings.Notice()}
	far := &end{proc: server, link: back, id: mix(id, 1), remote: net.JoinHostPort(e.node.name, strconv.Itoa(firstFreePort-int(out.dials%(1<<15)))), maxSilence: l.maxSilence}
	near.join(far)
	far.join(near)
	w.network.add(near, far)
	l.backlog = append(l.backlog, far)
	l.changed.Broadcast()
	return near, nil
}

type listener struct {
	proc    *process
	port    string
	backlog []*end
	closed  bool
	changed sched.Cond

	maxSilence time.Duration // of its connections
}

func (l *listener) Addr() string { return net.JoinHostPort(l.proc.node.name, l.port) }

func (l *listener) Accept() (transport.Conn, error) {
	w := l.proc.world
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(l.backlog) == 0 {
		if l.closed {
			return nil, net.ErrClosed
		}
		if err := l.changed.Wait(context.Background(), &w.mu, "a connection"); err != nil {
			return nil, err
		}
	}
	accepted := l.backlog[0]
	l.backlog = l.backlog[1:]
	return accepted, nil
}

func (l *listener) Close() {
	w := l.proc.world
	w.explorer.touchAll()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !l.closed {
		delete(l.proc.listeners, l.port)
	}
	for _, e := range l.backlog {
		e.close("the listener is closed")
	}
	l.backlog, l.closed = nil, true
	l.changed.Broadcast()
}
