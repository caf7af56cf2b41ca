package tcp

import (
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/direct"
)

// A socket can gather TLS's records, each of which would otherwise cost a system call.
type socket struct {
	*net.TCPConn
	wire direct.Stream
	// TLS also writes on behalf of the reader: alerts and key updates.
	mu   sync.Mutex
	held *[]byte

	raw syscall.RawConn
}

var batches = sync.Pool{New: func() any { return new(make([]byte, 0, maxBatch+2*maxRecord)) }}

// affordable keeps optional sockets within fileShare. It needs no count, because a new socket gets the lowest free descriptor.
func affordable(raw syscall.RawConn) (err error) {
	_ = raw.Control(func(fd uintptr) { // a closed socket costs nothing
		if int(fd) >= fileShare() {
			err = transport.ErrFewFiles
		}
	})
	return err
}

func (s *socket) Read(b []byte) (int, error) { return s.wire.Read(b) }

func (s *socket) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		s.held = batches.Get().(*[]byte)
	}
}

func (s *socket) Write(record []byte) (_ int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		return s.wire.Write(record)
	}
	if *s.held = append(*s.held, record...); len(*s.held) >= maxBatch {
		_, err = s.wire.Write(*s.held)
		*s.held = (*s.held)[:0]
	}
	return len(record), err
}

func (s *socket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.wire.Write(*s.held)
	s.release()
	return err
}

// tryFlush does not wait. It reports false if the socket still holds something.
func (s *socket) tryFlush() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.wire.TryWrite(*s.held); n < len(*s.held) {
		*s.held = slices.Delete(*s.held, 0, n)
		return false
	}
	s.release()
	return true
}

func (s *socket) release() {
	*s.held = (*s.held)[:0]
	batches.Put(s.held)
	s.held = nil
}
