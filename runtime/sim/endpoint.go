package sim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/memnet"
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

// Dial is refused by a node that does not listen. A crashed node does not answer, so a dial to it times out.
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
	target := w.cluster.resolve(host, e.node)
	if target == nil {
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

// dialRoad makes a connection that stands in for TCP. Many such fail by themselves, at either end.
func (e endpoint) dialRoad(ctx context.Context, addr string, home transport.Conn) (transport.Conn, error) {
	dialled, err := e.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	e.world.mu.Lock()
	defer e.world.mu.Unlock()
	road, beside := dialled.(*end), home.(*end)
	road.tap, road.other.tap = beside.tap, beside.other.tap
	if random := road.link.random; random.oneIn(2) {
		broken := []*end{road, road.other}[random.below(2)]
		broken.after(spread(random, time.Millisecond, 5*time.Second), errBroken, func() { broken.fail(errBroken) })
	}
	return road, nil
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
	l.backlog.Add(far)
	return near, nil
}

type listener struct {
	proc       *process
	port       string
	backlog    memnet.Backlog[*end]
	maxSilence time.Duration // of its connections
}

func (l *listener) Addr() string { return net.JoinHostPort(l.proc.node.name, l.port) }

func (l *listener) Accept() (transport.Conn, error) { return l.backlog.Accept(&l.proc.world.mu) }

func (l *listener) Close() {
	w := l.proc.world
	w.explorer.touchAll()
	w.mu.Lock()
	defer w.mu.Unlock()
	if l.proc.listeners[l.port] == l {
		delete(l.proc.listeners, l.port)
	}
	for _, e := range l.backlog.Close() {
		e.close("the listener is closed")
	}
}
