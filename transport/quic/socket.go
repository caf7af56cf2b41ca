package quic

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/net/ipv4"

	"github.com/rpcgen/rpcgen/internal/transport/direct"
)

const (
	maxDatagram = 1500
	maxTrain    = 64 << 10
	// A socket starts to read trains after this many large datagrams. A quiet
	// one, as most are, never pays for the buffer.
	largeDatagram, largeBeforeTrains = 1200, 64
	// resetSize is the size of quic-go's stateless resets. It sends none in
	// answer to a packet that is no larger.
	resetSize = 42
)

// A socket reads and writes for quic-go. Where the kernel can, it moves a whole train of
// one sender's datagrams in a system call.
type socket struct {
	*net.UDPConn
	wire direct.Datagrams
	out  joiner

	buffer     []byte
	controlBuf [128]byte
	large      int

	// What was read last.
	train    []byte // not yet handed over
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
	wire := p.lease.UDP(udp)
	return &socket{UDPConn: udp, wire: wire, out: joiner{wire: wire}, buffer: make([]byte, maxDatagram)}
}

func (s *socket) WriteMsgUDP(b, control []byte, to *net.UDPAddr) (int, int, error) {
	if err := s.out.write(b, control, to); err != nil {
		return 0, 0, err
	}
	return len(b), len(control), nil
}

// ReadBatch takes the place of quic-go's own reading, on all systems but Windows.
func (s *socket) ReadBatch(messages []ipv4.Message, _ int) (int, error) {
	for len(s.train) == 0 {
		if err := s.receive(); err != nil {
			return 0, err
		}
	}
	n := 0
	for ; n < len(messages) && len(s.train) > 0; n++ {
		m, size := &messages[n], min(s.segment, len(s.train))
		m.N, m.NN, m.Addr = copy(m.Buffers[0], s.train[:size]), copy(m.OOB, s.control), s.fromAddr
		s.train = s.train[size:]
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
	s.train, s.segment, s.control = s.buffer[:n], n, s.controlBuf[:controlSize]
	if len(s.buffer) == maxTrain {
		s.segment = segmentSize(s.control, n)
	} else if n >= largeDatagram {
		if s.large++; s.large == largeBeforeTrains && receiveTrains(s.UDPConn) {
			s.buffer = make([]byte, maxTrain)
		}
	}
	return nil
}

// A dialSocket is connected to one peer. It reports what the network says of
// that peer, and hides it from quic-go, which would drop the connection on
// anybody's word.
type dialSocket struct {
	*socket
	answered    func() // nil once it has been called
	unreachable func(syscall.Errno)
	unanswered  atomic.Int64 // datagrams sent since one came
}

func (s *dialSocket) ReadBatch(messages []ipv4.Message, flags int) (int, error) {
	for {
		n, err := s.socket.ReadBatch(messages, flags)
		if s.settles(err) {
			return n, err
		}
	}
}

func (s *dialSocket) ReadFrom(b []byte) (int, net.Addr, error) {
	for {
		n, from, err := s.socket.ReadFrom(b)
		if s.settles(err) {
			return n, from, err
		}
	}
}

// settles reports whether a read has an outcome for quic-go.
func (s *dialSocket) settles(err error) bool {
	if err == nil {
		s.unanswered.Store(0)
		if s.answered != nil {
			s.answered()
			s.answered = nil
		}
		return true
	}
	return !s.absorbs(err) && !errors.Is(err, syscall.EMSGSIZE)
}

func (s *dialSocket) absorbs(err error) bool {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ECONNREFUSED, syscall.EHOSTUNREACH, syscall.EHOSTDOWN, syscall.ENETUNREACH, syscall.ENOPROTOOPT, syscall.EPROTO, syscall.EACCES:
		s.unreachable(errno)
		return true
	}
	return false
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
		_ = s.send(padded[:], nil) // a failure shows again below
	}
	if err := s.send(b, control); err != nil {
		return 0, 0, err
	}
	return len(b), len(control), nil
}

func (s *dialSocket) send(b, control []byte) error {
	if err := s.out.write(b, control, nil); err != nil && !s.absorbs(err) {
		return err
	}
	return nil
}
