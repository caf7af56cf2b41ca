// Package quic carries a node's connections over QUIC, with quic-go.
package quic

import (
	"sync"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/direct"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

const (
	laneWindow     = 16 << 20
	smallestPacket = 1200
)

func settings(handshakeSilence time.Duration) *quicgo.Config {
	return &quicgo.Config{
		HandshakeIdleTimeout: handshakeSilence,
		// A keepAlive ends the connection. The peer would adopt a lower timeout as its own.
		MaxIdleTimeout:        2 * transport.MaxTiming,
		EnableDatagrams:       true,
		KeepAlivePeriod:       transport.KeepAlivePeriod,
		MaxIncomingStreams:    -1,
		MaxIncomingUniStreams: lanes + 1, // and an MTU probe
		// The default does not fit a link with an MTU of 1280. Discovery grows it.
		InitialPacketSize:          smallestPacket,
		InitialStreamReceiveWindow: 1 << 20,
		MaxStreamReceiveWindow:     laneWindow,
		// More than the lanes together, so that a full one never stalls the other.
		InitialConnectionReceiveWindow: (lanes + 1) * laneWindow,
		MaxConnectionReceiveWindow:     (lanes + 1) * laneWindow,
	}
}

type protocol struct {
	ipnet.Config
	lease direct.Lease

	mu     sync.Mutex
	ports  []*port
	closed bool
}

// New returns the protocol for one node.
func New(config ipnet.Config) ipnet.Protocol {
	config.Timings = config.Timings.WithDefaults()
	return &protocol{Config: config}
}

func (*protocol) Name() string { return "QUIC" }

func (p *protocol) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, port := range p.ports {
		port.close()
	}
	p.ports, p.closed = nil, true
}

// release closes a socket and what reads it. It tells no peer.
func release(t *quicgo.Transport) {
	_ = t.Close()
	_ = t.Conn.Close()
}
