package grpcbridge

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"sync"
)

const (
	// maxUnwritten is how much a socket gathers before its writers wait.
	maxUnwritten = 64 << 10

	// An HTTP/2 frame starts with three bytes of length and one of type.
	frameHeaderSize = 9
	settingsFrame   = 4
	maxSettings     = 16 << 10

	// manyStreams is the setting MAX_CONCURRENT_STREAMS = 65536. Where a server
	// has no limit, as grpc-go's has none, net/http would stop at 1,000.
	manyStreams = "\x00\x03\x00\x01\x00\x00"
)

// A socket is what net/http runs on. It tells when the server's settings are in
// force, and it joins writes: net/http flushes two or three times for each call.
type socket struct {
	net.Conn
	raw net.Conn // beneath TLS, whose Close would wait to write

	greeting *bytes.Reader // only the reader touches it
	settled  chan error

	mu        sync.Mutex
	changed   sync.Cond
	unwritten []byte
	broken    error
}

func newSocket(stream, raw net.Conn) *socket {
	s := &socket{Conn: stream, raw: raw, settled: make(chan error, 1)}
	s.changed.L = &s.mu
	go s.flush()
	return s
}

func (s *socket) awaitSettings(ctx context.Context) error {
	select {
	case err := <-s.settled:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *socket) Read(b []byte) (int, error) {
	if s.greeting == nil {
		greeting, err := readSettings(s.Conn)
		if err != nil {
			s.settle(err)
			return 0, err
		}
		s.greeting = bytes.NewReader(greeting)
	}
	if s.greeting.Len() > 0 {
		return s.greeting.Read(b)
	}
	// net/http reads on only once it has dealt with the frames that it has.
	s.settle(nil)
	return s.Conn.Read(b)
}

// readSettings returns the server's first frame, with manyStreams added if it sets no limit.
func readSettings(r io.Reader) ([]byte, error) {
	head := make([]byte, frameHeaderSize)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, fmt.Errorf("the server hung up before its greeting: %w", err)
	}
	size := binary.BigEndian.Uint32(head) >> 8
	if head[3] != settingsFrame || size > maxSettings {
		return nil, fmt.Errorf("the server does not speak HTTP/2: it began with %q", head)
	}
	settings := make([]byte, size)
	if _, err := io.ReadFull(r, settings); err != nil {
		return nil, fmt.Errorf("the server hung up within its greeting: %w", err)
	}
	for setting := range slices.Chunk(settings, len(manyStreams)) {
		if bytes.HasPrefix(setting, []byte(manyStreams[:2])) {
			return append(head, settings...), nil
		}
	}
	binary.BigEndian.PutUint32(head, (size+uint32(len(manyStreams)))<<8|settingsFrame)
	return slices.Concat(head, []byte(manyStreams), settings), nil
}

// settle keeps the first outcome of the greeting.
func (s *socket) settle(err error) {
	select {
	case s.settled <- err:
	default:
	}
}

func (s *socket) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.unwritten) >= maxUnwritten && s.broken == nil {
		s.changed.Wait()
	}
	if s.broken != nil {
		return 0, s.broken
	}
	s.unwritten = append(s.unwritten, b...)
	s.changed.Broadcast()
	return len(b), nil
}

func (s *socket) flush() {
	var batch []byte
	for {
		if batch = s.take(batch[:0]); batch == nil {
			return
		}
		if _, err := s.Conn.Write(batch); err != nil {
			// The reader fails too, after it has read what the server had to say.
			s.fail(err)
		}
	}
}

// take swaps spare for the unwritten bytes once there are some. It returns nil if there will be none.
func (s *socket) take(spare []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.unwritten) == 0 && s.broken == nil {
		s.changed.Wait()
	}
	// Calls that are about to write make the system call worth more.
	s.mu.Unlock()
	runtime.Gosched()
	s.mu.Lock()
	if s.broken != nil {
		return nil
	}
	batch := s.unwritten
	s.unwritten = spare
	s.changed.Broadcast()
	return batch
}

func (s *socket) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken == nil {
		s.broken = err
	}
	s.changed.Broadcast()
}

func (s *socket) Close() error {
	s.fail(net.ErrClosed)
	// net/http hangs up by itself on a first frame that makes no sense.
	s.settle(errors.New("the server's greeting is not valid HTTP/2"))
	return s.raw.Close()
}
