package grpcbridge

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxUnwritten is how much a socket gathers before its writers wait.
	maxUnwritten   = 64 << 10
	readBufferSize = 32 << 10
	maxSettings    = 16 << 10

	// manyStreams is the setting MAX_CONCURRENT_STREAMS = 65536. Where a server
	// has no limit, as grpc-go's has none, net/http would stop at 1,000.
	manyStreams = "\x00\x03\x00\x01\x00\x00"
)

// A socket is what net/http runs on. It tells when the server's settings are in
// force and when it has gone silent, and it joins writes: net/http flushes two or
// three times for each call.
type socket struct {
	net.Conn
	raw net.Conn // beneath TLS, whose Close would wait to write

	settled chan error
	heard   atomic.Bool // since the last tick of watch

	open context.Context
	end  context.CancelCauseFunc

	// Only the reader touches these.
	in           *bufio.Reader
	greeting     *bytes.Reader
	frameLeft    int
	acknowledged bool // net/http's own settings

	mu        sync.Mutex
	changed   sync.Cond
	unwritten []byte
	written   cursor
	probeDue  bool
	broken    error
}

func newSocket(stream, raw net.Conn) *socket {
	s := &socket{Conn: stream, raw: raw, settled: make(chan error, 1)}
	s.in, s.written.left = bufio.NewReaderSize(stream, readBufferSize), prefaceSize
	s.open, s.end = context.WithCancelCause(context.Background())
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
		greeting, err := readSettings(s.in)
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
	n, err := s.readFrames(b)
	if err != nil {
		err = cmp.Or(context.Cause(s.open), err)
	}
	return n, err
}

// readSettings returns the server's first frame, with manyStreams added if it sets no limit.
func readSettings(r io.Reader) ([]byte, error) {
	head := make([]byte, frameHeaderSize)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, fmt.Errorf("the server hung up before its greeting: %w", err)
	}
	size := payloadSize(head)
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
	binary.BigEndian.PutUint32(head, uint32(size+len(manyStreams))<<8|settingsFrame)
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
	s.written.advance(b)
	s.probeIfDue()
	s.changed.Broadcast()
	return len(b), nil
}

func (s *socket) flush() {
	var batch []byte
	for {
		if batch = s.take(batch[:0]); batch == nil {
			return
		}
		began := time.Now()
		if _, err := s.Conn.Write(batch); err != nil {
			// The reader fails too, after it has read what the server had to say.
			s.fail(err)
		} else if time.Since(began) > slowWrite {
			s.heard.Store(true)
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

func (s *socket) Close() error { return s.closeWith(net.ErrClosed) }

func (s *socket) closeWith(why error) error {
	s.end(why)
	s.fail(why)
	// net/http hangs up by itself on a first frame that makes no sense.
	s.settle(errors.New("the server's greeting is not valid HTTP/2"))
	return s.raw.Close()
}
