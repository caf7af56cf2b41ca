package sim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
)

const defaultPort = "7000"

// An endpoint is a process's transport.
type endpoint struct {
	*process
	timings transport.Timings
}

func (endpoint) Close() {}

func (e endpoint) Listen(addr string) (transport.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	l := &listener{proc: e.process, protocol: quic(e.timings)}
	if err := l.bind(host, port); err != nil {
		return nil, fmt.Errorf("listen %s: %w", addr, err)
	}
	return l, nil
}

// Dial is refused by a node that does not listen. A crashed node does not answer, so a dial to it times out.
func (e endpoint) Dial(ctx context.Context, addr string) (transport.Conn, error) {
	host, port, err := addr, defaultPort, ctx.Err()
	if err == nil && (addr == "" || strings.Contains(addr, ":")) {
		host, port, err = net.SplitHostPort(addr)
	}
	if err != nil {
		return nil, err
	}
	d := dial{from: e.process, host: host, port: port, protocol: quic(e.timings)}
	near, err := d.run(ctx)
	switch {
	case errors.Is(err, errNoHost):
		return nil, fmt.Errorf("dial %s: %w", addr, err)
	case errors.Is(err, errNoAnswer):
		return nil, fmt.Errorf("%w within %v", err, e.timings.Dial)
	case err != nil:
		return nil, err
	}
	return near, nil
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
