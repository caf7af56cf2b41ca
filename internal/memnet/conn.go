package memnet

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// window is how much a pipe holds before its writer waits.
const window = 256 << 10

type conn struct {
	network      *Network
	remote       string
	certificates []*x509.Certificate
	other        *conn
	lanes        []io.ReadWriter
	in           []*pipe
	severed      atomic.Bool
}

type lane struct {
	io.Reader
	io.Writer
}

func join(a, b *conn) {
	a.other, b.other = b, a
	lanes := 2
	if a.network.OneLane {
		lanes = 1
	}
	for range lanes {
		toA, toB := new(pipe), new(pipe)
		a.in, a.lanes = append(a.in, toA), append(a.lanes, lane{toA, toB})
		b.in, b.lanes = append(b.in, toB), append(b.lanes, lane{toB, toA})
	}
}

func (c *conn) Lanes() []io.ReadWriter                { return c.lanes }
func (c *conn) KeepsAlive() bool                      { return !c.network.OneLane }
func (c *conn) RemoteAddr() string                    { return c.remote }
func (c *conn) PeerCertificates() []*x509.Certificate { return c.certificates }

func (c *conn) Close(reason string) {
	if c.severed.Load() {
		return
	}
	c.network.mu.Lock()
	delete(c.network.conns, c)
	delete(c.network.conns, c.other)
	c.network.mu.Unlock()
	for _, p := range c.in {
		p.fail(net.ErrClosed)
	}
	for _, p := range c.other.in {
		p.fail(fmt.Errorf("%w: %s", transport.ErrClosedByPeer, reason))
	}
}

// A Link is a connection as a test's faults see it.
type Link struct{ dialer *conn }

// To returns the address that was dialled.
func (l Link) To() string { return l.dialer.remote }

// Break ends the connection on both sides.
func (l Link) Break() { l.dialer.Close("the link broke") }

// Sever ends the connection for the dialer alone, as its timeout in a partition does.
func (l Link) Sever() {
	l.dialer.severed.Store(true)
	for _, p := range l.dialer.in {
		p.fail(errors.New("the link was severed"))
	}
}

// Hold stops or resumes the delivery of one lane's bytes, in one direction.
func (l Link) Hold(lane int, toDialer, held bool) {
	p := l.dialer.other.in[lane]
	if toDialer {
		p = l.dialer.in[lane]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = held
	p.changed.Broadcast()
}

type pipe struct {
	mu      sync.Mutex
	changed sched.Cond
	unread  bytes.Buffer
	held    bool
	err     error
}

// await returns once ready is true or the pipe has failed.
func (p *pipe) await(ready func() bool, reason string) error {
	for p.err == nil && !ready() {
		if err := p.changed.Wait(context.Background(), &p.mu, reason); err != nil {
			return err
		}
	}
	p.changed.Broadcast()
	return p.err
}

func (p *pipe) Read(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.await(func() bool { return p.unread.Len() > 0 && !p.held }, "bytes to read"); err != nil {
		return 0, err
	}
	return p.unread.Read(b)
}

func (p *pipe) Write(b []byte) (written int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for written < len(b) {
		if err := p.await(func() bool { return p.unread.Len() < window }, "room to write"); err != nil {
			return written, err
		}
		n, _ := p.unread.Write(b[written:min(len(b), written+window-p.unread.Len())])
		written += n
	}
	return written, nil
}

func (p *pipe) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		p.err = err
	}
	p.changed.Broadcast()
}
