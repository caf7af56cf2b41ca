package sim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

var (
	errNoHost   = errors.New("no such host in the simulation")
	errNoAnswer = errors.New("no answer")
	errRefused  = errors.New("connection refused: nothing listens on that port")
)

// A dial makes one connection, of rpcgen's own or for a socket.
type dial struct {
	from       *process
	host, port string
	socket     bool
	protocol

	out, back *link
}

// run returns the near end.
func (d *dial) run(ctx context.Context) (*end, error) {
	w, node := d.from.world, d.from.node
	w.mu.Lock()
	target := w.cluster.resolve(d.host, node)
	if target == nil {
		w.mu.Unlock()
		return nil, errNoHost
	}
	node.record(trace.Dial, "dials %s:%s", d.host, d.port)
	d.out, d.back = w.network.link(node, target), w.network.link(target, node)
	pause := d.out.latency() + d.back.latency()
	w.mu.Unlock()
	for waited, retry := time.Duration(0), d.firstRetry; waited < d.dialTimeout; retry *= 2 {
		if pause > 0 {
			if err := sched.Sleep(ctx, pause); err != nil {
				return nil, err
			}
		}
		if near, err := d.connect(); !errors.Is(err, errNoAnswer) {
			return near, err
		}
		waited += pause
		pause = min(retry, d.dialTimeout-waited)
	}
	return nil, errNoAnswer
}

// connect makes one attempt.
func (d *dial) connect() (*end, error) {
	w, out := d.from.world, d.out
	w.mu.Lock()
	defer w.mu.Unlock()
	if d.from.dead.Load() || !out.reaches(d.back, d.socket) {
		return nil, errNoAnswer
	}
	w.explorer.noteDial(d.from, out.to)
	server := out.to.proc.Load()
	l := server.listeners[d.port]
	if err := d.refusal(l); err != nil {
		return nil, err
	}
	out.dials++
	id := mix(out.from.id, out.to.id, out.dials)
	near := &end{proc: d.from, link: out, sends: calls, id: mix(id, 0), protocol: d.protocol}
	far := &end{proc: server, link: d.back, sends: answers, id: mix(id, 1), protocol: l.protocol}
	near.join(far)
	far.join(near)
	if d.socket {
		w.explorer.touchAll() // the server sees the order of its connections
		pairSockets(near, far, addrPort(out.from.ipFor(d.host), d.from.freePort()), addrPort(out.to.ipFor(d.host), d.port))
	} else {
		near.remote, far.remote = l.Addr(), net.JoinHostPort(out.from.name, strconv.Itoa(firstFreePort-int(out.dials%(1<<15))))
	}
	w.network.add(near, far)
	l.backlog.Add(far)
	return near, nil
}

// refusal says why l, which may be nil, does not take the connection.
func (d *dial) refusal(l *listener) error {
	switch {
	case l == nil && d.socket:
		return os.NewSyscallError("connect", syscall.ECONNREFUSED)
	case l == nil:
		return errRefused
	case d.socket && !l.sockets:
		return fmt.Errorf("%w: an rpc.Node has that port, and in a simulation only another rpc.Node can dial it", syscall.ECONNREFUSED)
	case !d.socket && l.sockets:
		return fmt.Errorf("%w: that port is a socket of Node.Listen, and no rpc.Node's", syscall.ECONNREFUSED)
	case !l.hears(d.host):
		return fmt.Errorf("%w: that port is open on %s only", syscall.ECONNREFUSED, l.host)
	}
	return nil
}
