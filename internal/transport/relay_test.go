package transport_test

import (
	"cmp"
	"net"
	"sync"
	"sync/atomic"
)

// A relay is the network in front of a server, for UDP and TCP at one port. Like
// many firewalls, it passes no ICMP on.
type relay struct {
	*lab
	addr   string
	target atomic.Pointer[net.UDPAddr]
	// copyTo also gets what goes to the target over UDP, and its answers come back too.
	copyTo atomic.Pointer[net.UDPAddr]
	// maxDatagram is the size above which datagrams vanish.
	maxDatagram atomic.Int64
	// streamsTo, if set, takes the place of the target for TCP.
	streamsTo atomic.Pointer[net.UDPAddr]
	fronts    sync.Map // of net.Conn
	// stalled makes TCP's bytes vanish.
	stalled   atomic.Bool
	datagrams atomic.Int64
	streams   atomic.Int64
	running   sync.WaitGroup
}

func (l *lab) relay(target string) *relay {
	r := &relay{lab: l}
	r.maxDatagram.Store(1500)
	r.switchTo(target)
	for {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		l.ok(err)
		r.addr = tcp.Addr().String()
		udp, err := net.ListenPacket("udp", r.addr)
		if err != nil {
			tcp.Close()
			continue
		}
		r.running.Go(func() { r.relayUDP(udp) })
		r.running.Go(func() { r.relayTCP(tcp) })
		l.Cleanup(func() {
			udp.Close()
			tcp.Close()
			r.running.Wait()
		})
		return r
	}
}

func (l *lab) resolve(addr string) *net.UDPAddr {
	resolved, err := net.ResolveUDPAddr("udp", addr)
	l.ok(err)
	return resolved
}

func (r *relay) switchTo(target string) { r.target.Store(r.resolve(target)) }

func (r *relay) blockUDP() { r.maxDatagram.Store(0) }

// pump passes each datagram that fits to forward, until the socket closes.
func (r *relay) pump(socket net.PacketConn, forward func(b []byte, from net.Addr)) {
	for b := make([]byte, 2048); ; {
		n, from, err := socket.ReadFrom(b)
		if err != nil {
			return
		}
		if r.datagrams.Add(1); int64(n) <= r.maxDatagram.Load() {
			forward(b[:n], from)
		}
	}
}

func (r *relay) relayUDP(front net.PacketConn) {
	backs := map[string]net.PacketConn{}
	r.pump(front, func(b []byte, client net.Addr) {
		back := backs[client.String()]
		if back == nil {
			var err error
			if back, err = net.ListenPacket("udp", "127.0.0.1:0"); err != nil {
				r.Error(err)
				return
			}
			backs[client.String()] = back
			r.running.Go(func() {
				r.pump(back, func(b []byte, server net.Addr) {
					if server.String() == r.target.Load().String() || r.copyTo.Load() != nil {
						_, _ = front.WriteTo(b, client)
					}
				})
			})
		}
		_, _ = back.WriteTo(b, r.target.Load())
		if other := r.copyTo.Load(); other != nil {
			_, _ = back.WriteTo(b, other)
		}
	})
	for _, back := range backs {
		back.Close()
	}
}

func (r *relay) relayTCP(listener net.Listener) {
	for {
		front, err := listener.Accept()
		if err != nil {
			return
		}
		defer front.Close()
		r.streams.Add(1)
		r.fronts.Store(front, nil)
		back, err := net.Dial("tcp", cmp.Or(r.streamsTo.Load(), r.target.Load()).String())
		if err != nil {
			front.Close()
			continue
		}
		defer back.Close()
		r.running.Go(func() { r.pipe(back, front) })
		r.running.Go(func() { r.pipe(front, back) })
	}
}

func (r *relay) resetStreams() {
	for front := range r.fronts.Range {
		front.(net.Conn).Close()
	}
}

func (r *relay) pipe(to, from net.Conn) {
	for b := make([]byte, 32<<10); ; {
		n, err := from.Read(b)
		if !r.stalled.Load() {
			if _, _ = to.Write(b[:n]); err != nil {
				to.Close()
			}
		}
		if err != nil {
			return
		}
	}
}
