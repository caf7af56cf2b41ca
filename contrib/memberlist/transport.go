package memberlist

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/rpcgen/rpcgen/contrib/memberlist/internal/carrier"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Memberlist wants an IP address for each node, and rpc addresses have identities
// and host names. So a node's name is its rpc address, which the transport goes by,
// and all nodes claim this one, which nothing dials.
var placeholder = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}

// nameOf escapes the slashes, to which memberlist gives a meaning.
func nameOf(addr string) string { return url.PathEscape(addr) }

func addrOf(name string) string {
	addr, _ := url.PathUnescape(name) // a bad name gives no address, which cannot be dialled
	return addr
}

// packetLife is long enough to make a connection.
const packetLife = 3 * time.Second

// A transport is memberlist's network, and the service at its far end.
type transport struct {
	node    *rpc.Node
	ctx     context.Context // ends at Shutdown
	cancel  context.CancelFunc
	packets chan *memberlist.Packet
	streams chan net.Conn
}

var (
	_ memberlist.NodeAwareTransport = (*transport)(nil)

	errNameless = errors.New("gossip needs the name of the node")
	errStopped  = rpc.Errorf(rpc.Unavailable, "the node has stopped gossiping")
)

func newTransport(node *rpc.Node) *transport {
	t := &transport{node: node, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn)}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return placeholder.IP, placeholder.Port, nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) WriteTo([]byte, string) (time.Time, error)           { return time.Time{}, errNameless }
func (t *transport) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errNameless }

func (t *transport) Shutdown() error {
	t.cancel()
	return nil
}

// WriteToAddress drops the call's outcome, as UDP would. A one-way call would log each loss.
func (t *transport) WriteToAddress(data []byte, to memberlist.Address) (time.Time, error) {
	target := rpc.With(t.node.Peer(addrOf(to.Name)), rpc.Timeout(packetLife))
	carrier.NewGossipFuture(target).Packet(t.ctx, data) //rpcvet:ignore
	return time.Now(), nil
}

func (t *transport) Packet(_ context.Context, data []byte) error {
	select {
	case t.packets <- &memberlist.Packet{Buf: data, From: placeholder, Timestamp: time.Now()}:
		return nil
	case <-t.ctx.Done():
		return errStopped
	}
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	peer := carrier.NewGossipClient(rpc.With(t.node.Peer(addrOf(to.Name)), rpc.Timeout(timeout)))
	return &conn{close: func() {}, fetch: func(written []byte) ([]byte, error) { return peer.Exchange(t.ctx, written) }}, nil
}

func (t *transport) Exchange(_ context.Context, request []byte) ([]byte, error) {
	served, done := context.WithCancel(context.Background())
	defer done()
	c := &conn{close: done, fetch: func([]byte) ([]byte, error) { return request, nil }}
	select {
	case t.streams <- c:
		<-served.Done()
		return c.written, nil
	case <-t.ctx.Done():
		return nil, errStopped
	}
}

// A conn is one end of an exchange. It keeps what is written, and its first Read
// fetches all that the other end says. The call's own deadline bounds that.
type conn struct {
	fetch   func(written []byte) ([]byte, error)
	close   func()
	written []byte
	unread  *bytes.Reader
}

func (c *conn) Write(b []byte) (int, error) {
	c.written = append(c.written, b...)
	return len(b), nil
}

func (c *conn) Read(b []byte) (int, error) {
	if c.unread == nil {
		data, err := c.fetch(c.written)
		if err != nil {
			return 0, err
		}
		c.unread = bytes.NewReader(data)
	}
	return c.unread.Read(b)
}

func (c *conn) Close() error {
	c.close()
	return nil
}

func (*conn) LocalAddr() net.Addr              { return placeholder }
func (*conn) RemoteAddr() net.Addr             { return placeholder }
func (*conn) SetDeadline(time.Time) error      { return nil }
func (*conn) SetReadDeadline(time.Time) error  { return nil }
func (*conn) SetWriteDeadline(time.Time) error { return nil }
