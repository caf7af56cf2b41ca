package quic

import (
	"sync"

	quicgo "github.com/quic-go/quic-go"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/direct"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

const (
	laneWindow     = 16 << 20
	smallestPacket = 1200
)

func settings() *quicgo.Config {
	return &quicgo.Config{
		HandshakeIdleTimeout:  transport.HandshakeSilence,
		MaxIdleTimeout:        transport.IdleTimeout,
		KeepAlivePeriod:       transport.KeepAlivePeriod,
		MaxIncomingStreams:    -1,
		MaxIncomingUniStreams: lanes + 1, // and a gauge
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

// New returns QUIC as one of a node's protocols.
func New(config ipnet.Config) ipnet.Protocol { return &protocol{Config: config} }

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
