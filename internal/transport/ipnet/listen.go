package ipnet

import (
	"net"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// portTries is how often port 0 looks for a port that every protocol has free.
const portTries = 32

type listener struct {
	addr     string
	accepted chan transport.Conn
	stops    []func()
	closed   chan struct{}
	closing  sync.Once
}

func (e *endpoint) Listen(addr string) (transport.Listener, error) {
	_, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		l := &listener{addr: addr, accepted: make(chan transport.Conn), closed: make(chan struct{})}
		if err = l.open(e.protocols); err == nil {
			return l, nil
		}
		l.Close()
		if anyPort := port == "0" || port == ""; !anyPort || len(l.stops) == 0 || try == portTries {
			return nil, err
		}
	}
}

// open starts the preferred protocol last: QUIC keeps its port until the
// transport closes, so it must not be left over from a try that failed.
func (l *listener) open(protocols []Protocol) error {
	for _, p := range slices.Backward(protocols) {
		bound, stop, err := p.Listen(l.addr, l.deliver)
		if err != nil {
			return err
		}
		l.addr, l.stops = bound, append(l.stops, stop)
	}
	return nil
}

func (l *listener) deliver(c transport.Conn) {
	select {
	case l.accepted <- c:
	case <-l.closed:
		c.Close("the listener is closed")
	}
}

func (l *listener) Addr() string { return l.addr }

func (l *listener) Accept() (transport.Conn, error) {
	select {
	case c := <-l.accepted:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() {
	l.closing.Do(func() {
		close(l.closed)
		for _, stop := range l.stops {
			stop()
		}
	})
}
