package quic

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/ipv4"

	"github.com/rpcgen/rpcgen/internal/transport/direct"
)

const (
	maxDatagram = 1500
	maxBatch    = 64 << 10
	// A socket starts to read batches after this many large datagrams. A quiet
	// one, as most are, never pays for the buffer.
	largeDatagram, largeBeforeBatches = 1200, 64
	// resetSize is the size of quic-go's stateless resets. It sends none in
	// answer to a packet that is no larger.
	resetSize = 42
)

// A socket reads and writes for quic-go. Where the kernel can, it moves a whole batch of
// one sender's datagrams in a system call.
type socket struct {
	*net.UDPConn
	wire   direct.Datagrams
	poller *direct.Poller
	out    joiner
	// lost, unless it is nil, is told why a packet was lost.
	lost func(syscall.Errno)

	buffer     []byte
	controlBuf [128]byte
	large      int

	// What was read last.
	batch    []byte // not yet handed over
	segment  int
	control  []byte
	from     netip.AddrPort
	fromAddr *net.UDPAddr
}

var (
	// wantedBuffer is what quic-go asks of the kernel, for each direction.
	wantedBuffer = 7 << 20
	// The limit is the machine's, so one report serves all nodes.
	smallBuffers sync.Once
)

func (p *protocol) newSocket(udp *net.UDPConn) *socket {
	if !growBuffers(udp, wantedBuffer) {
		smallBuffers.Do(func() {
			// quic-go has no other switch for its own line in the global log.
			_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
			p.Warn("rpcgen: the system limits UDP buffers, which slows large transfers over QUIC", "remedy", bufferRemedy)
		})
	}
	poller := new(direct.Poller)
	wire := p.lease.UDP(udp, poller)
	return &socket{UDPConn: udp, wire: wire, poller: poller, out: joiner{wire: wire}, buffer: make([]byte, maxDatagram)}
}

// isLoss reports whether err only says that one packet was lost: no route, a firewall, no buffers,
// an ICMP message. quic-go must not see those. It would end the connection, or on a read, all of them.
func (s *socket) isLoss(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	if ok && s.lost != nil {
		s.lost(errno)
	}
	return ok
}

func (s *socket) WriteTo(b []byte, to net.Addr) (int, error) {
	n, _, err := s.WriteMsgUDP(b, nil, to.(*net.UDPAddr))
	return n, err
}

func (s *socket) WriteMsgUDP(b, control []byte, to *net.UDPAddr) (int, int, error) {
	err := s.out.write(b, control, to)
	if errors.Is(err, syscall.EPERM) {
		// Linux can refuse a socket's first packet without a firewall's asking: go.dev/issue/63322.
		err = s.out.write(b, control, to)
	}
	// EIO tells quic-go that the device cannot split batches into datagrams, so that it sends no more.
	if err != nil && (errors.Is(err, syscall.EIO) && segmentSize(control, 0) > 0 || !s.isLoss(err)) {
		return 0, 0, err
	}
	return len(b), len(control), nil
}

// retryRead reports whether a read should be tried again, after so many failures in a row.
func (s *socket) retryRead(err error, failures int) bool {
	if !s.isLoss(err) {
		return false
	}
	if failures > 0 {
		time.Sleep(time.Millisecond) // an error that lasts must not take a whole processor
	}
	return true
}

// ReadFrom is how quic-go reads on Windows.
func (s *socket) ReadFrom(b []byte) (int, net.Addr, error) {
	for failures := 0; ; failures++ {
		if n, from, err := s.UDPConn.ReadFrom(b); err == nil || !s.retryRead(err, failures) {
			return n, from, err
		}
	}
}

// ReadBatch takes the place of quic-go's own reading, on all other systems.
func (s *socket) ReadBatch(messages []ipv4.Message, _ int) (int, error) {
	for failures := 0; len(s.batch) == 0; {
		if err := s.receive(); err != nil {
			if !s.retryRead(err, failures) {
				return 0, err
			}
			failures++
		}
	}
	n := 0
	for ; n < len(messages) && len(s.batch) > 0; n++ {
		m, size := &messages[n], min(s.segment, len(s.batch))
		m.N, m.NN, m.Addr = copy(m.Buffers[0], s.batch[:size]), copy(m.OOB, s.control), s.fromAddr
		s.batch = s.batch[size:]
	}
	return n, nil
}

func (s *socket) receive() error {
	n, controlSize, _, from, err := s.wire.ReadMsgUDPAddrPort(s.buffer, s.controlBuf[:])
	if err != nil {
		return err
	}
	if from != s.from {
		s.from, s.fromAddr = from, net.UDPAddrFromAddrPort(from)
	}
	s.batch, s.segment, s.control = s.buffer[:n], n, s.controlBuf[:controlSize]
	if len(s.buffer) == maxBatch {
		s.segment = segmentSize(s.control, n)
	} else if n >= largeDatagram {
		if s.large++; s.large == largeBeforeBatches && receiveBatches(s.UDPConn) {
			s.buffer = make([]byte, maxBatch)
		}
	}
	return nil
}

// A dialSocket is connected to one peer.
type dialSocket struct {
	*socket
	answered   func() // may be nil
	heard      atomic.Bool
	unanswered atomic.Int64 // datagrams sent since one came
}

func (s *dialSocket) ReadBatch(messages []ipv4.Message, flags int) (int, error) {
	n, err := s.socket.ReadBatch(messages, flags)
	if err == nil {
		s.hear()
	}
	return n, err
}

func (s *dialSocket) ReadFrom(b []byte) (int, net.Addr, error) {
	n, from, err := s.socket.ReadFrom(b)
	if err == nil {
		s.hear()
	}
	return n, from, err
}

func (s *dialSocket) hear() {
	s.unanswered.Store(0)
	if !s.heard.Load() {
		if s.heard.Store(true); s.answered != nil {
			s.answered()
		}
	}
}

func (s *dialSocket) WriteTo(b []byte, _ net.Addr) (int, error) {
	n, _, err := s.WriteMsgUDP(b, nil, nil)
	return n, err
}

func (s *dialSocket) WriteMsgUDP(b, control []byte, _ *net.UDPAddr) (int, int, error) {
	// A keep-alive or a tiny call is too small for a restarted peer to answer
	// with a reset. It answers a padded copy, which a live peer discards.
	const usual = 2 // an acknowledgement, then a request
	if s.unanswered.Add(1) > usual && len(b) <= resetSize {
		var padded [resetSize + 1]byte
		copy(padded[:], b)
		_, _, _ = s.socket.WriteMsgUDP(padded[:], nil, nil) // a failure shows again below
	}
	return s.socket.WriteMsgUDP(b, control, nil)
}
