package tcp

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

const (
	// fairTime is how long a handshake is safe from being dropped for a newer one.
	fairTime = time.Second
	// pause is the wait for room, be it a file descriptor or a place among the handshakes.
	pause = 10 * time.Millisecond
)

type listener struct {
	protocol
	socket     *net.TCPListener
	tls        *tls.Config
	deliver    func(transport.Conn)
	maxPending int
	serving    sync.WaitGroup

	mu      sync.Mutex
	pending list.List // of handshake, oldest first
}

type handshake struct {
	began time.Time
	drop  context.CancelFunc
}

func (p protocol) Listen(addr string, deliver func(transport.Conn)) (string, func(), error) {
	return p.listen(addr, deliver, ipnet.MaxPendingHandshakes)
}

func (p protocol) listen(addr string, deliver func(transport.Conn), maxPending int) (string, func(), error) {
	config, err := p.Security.Server()
	if err != nil {
		return "", nil, err
	}
	socket, err := net.Listen("tcp", addr)
	if err != nil {
		return "", nil, err
	}
	l := &listener{protocol: p, socket: socket.(*net.TCPListener), tls: config, deliver: deliver, maxPending: maxPending}
	ctx, cancel := context.WithCancel(context.Background())
	l.serving.Go(func() { l.serve(ctx) })
	return socket.Addr().String(), func() {
		cancel()
		_ = socket.Close()
		l.serving.Wait()
	}, nil
}

func (l *listener) serve(ctx context.Context) {
	for ctx.Err() == nil {
		raw, err := l.socket.AcceptTCP()
		if err != nil {
			if ctx.Err() == nil {
				l.Warn("rpcgen: cannot accept a TCP connection", "error", err)
				time.Sleep(pause)
			}
			continue
		}
		for !l.makeRoom() {
			time.Sleep(pause)
		}
		ctx, drop := context.WithTimeout(ctx, l.Timings.Accept())
		l.mu.Lock()
		entry := l.pending.PushBack(handshake{time.Now(), drop})
		l.mu.Unlock()
		l.serving.Go(func() {
			l.finishHandshake(ctx, raw)
			drop()
			l.mu.Lock()
			defer l.mu.Unlock()
			l.pending.Remove(entry)
		})
	}
}

// makeRoom lets a burst of honest dialers wait its turn in the kernel's queue,
// and keeps silent ones from holding every place.
func (l *listener) makeRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending.Len() < min(l.maxPending, fileShare()) {
		return true
	}
	oldest := l.pending.Front()
	if time.Since(oldest.Value.(handshake).began) < fairTime {
		return false
	}
	l.pending.Remove(oldest).(handshake).drop()
	return true
}

func (l *listener) finishHandshake(ctx context.Context, raw *net.TCPConn) {
	c := l.newConn(raw, tls.Server, l.tls)
	err := c.handshake(ctx)
	if err == nil {
		l.deliver(c)
		return
	}
	defer c.Close("")
	l.Refused(raw.RemoteAddr(), err)
	if errors.Is(err, transport.ErrHandshake) {
		// Closing with bytes unread resets the connection, and the alert that tells the cause may be lost.
		defer context.AfterFunc(ctx, func() { c.Close("") })()
		_ = raw.CloseWrite()
		_, _ = io.CopyN(io.Discard, raw, maxBatch)
	}
}
