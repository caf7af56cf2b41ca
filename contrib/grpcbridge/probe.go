package grpcbridge

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// A gRPC server hangs up on a client that sends PING often. It must acknowledge
// SETTINGS too, however, and has no quota for those. So an empty one asks a
// silent server whether it is there. net/http knows nothing of it: the socket
// slips it between two frames, and takes the answer out.
const (
	probeFrame = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	// An early probe leaves time for TCP to send it again after an outage.
	probeAfter  = time.Second
	checkPeriod = probeAfter / 2
	// A write that takes this long has waited for the server to take bytes. That is
	// a sign of life too, on a link so slow that the probe is stuck behind an upload.
	slowWrite = 100 * time.Millisecond
)

// An HTTP/2 frame starts with three bytes of length, one of type and one of flags.
const (
	frameHeaderSize = 9
	prefaceSize     = 24

	headersFrame      = 1
	settingsFrame     = 4
	continuationFrame = 9

	ackFlag        = 1
	endHeadersFlag = 4
)

func payloadSize(head []byte) int { return int(binary.BigEndian.Uint32(head) >> 8) }

// watch probes a silent server once, and closes the socket if it stays silent.
func (s *socket) watch(timings transport.Timings) {
	watch := transport.NewWatch(timings, checkPeriod)
	for probed := false; ; {
		select {
		case <-s.open.Done():
			return
		case <-time.After(watch.Next(checkPeriod)):
		}
		silence, gone := watch.Check(s.heard.Swap(false))
		if gone {
			_ = s.closeWith(fmt.Errorf("the server has been silent for %v", silence.Round(time.Second)))
			return
		}
		if silence >= probeAfter && !probed {
			s.probe()
		}
		probed = silence >= probeAfter
	}
}

func (s *socket) probe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.probeDue = true
	s.probeIfDue()
}

func (s *socket) probeIfDue() {
	if s.probeDue && s.written.betweenFrames() {
		s.probeDue = false
		s.unwritten = append(s.unwritten, probeFrame...)
		s.changed.Broadcast()
	}
}

// A cursor follows the frames in what is written.
type cursor struct {
	head      [frameHeaderSize]byte
	have      int // of head
	left      int // of the payload
	inHeaders bool
}

func (c *cursor) advance(b []byte) {
	for len(b) > 0 {
		if c.left > 0 {
			n := min(c.left, len(b))
			c.left, b = c.left-n, b[n:]
			continue
		}
		n := copy(c.head[c.have:], b)
		if c.have, b = c.have+n, b[n:]; c.have == frameHeaderSize {
			kind, flags := c.head[3], c.head[4]
			c.have, c.left = 0, payloadSize(c.head[:])
			c.inHeaders = (kind == headersFrame || kind == continuationFrame) && flags&endHeadersFlag == 0
		}
	}
}

func (c *cursor) betweenFrames() bool { return c.have == 0 && c.left == 0 && !c.inHeaders }

// readFrames reads no further than the end of a frame, and leaves out the answers to probes.
func (s *socket) readFrames(b []byte) (int, error) {
	for s.frameLeft == 0 {
		head, err := s.in.Peek(frameHeaderSize)
		if err != nil {
			return 0, err
		}
		s.heard.Store(true)
		ack := head[3] == settingsFrame && head[4]&ackFlag != 0 && payloadSize(head) == 0
		if ack && s.acknowledged {
			_, _ = s.in.Discard(frameHeaderSize) // it is in the buffer
			continue
		}
		s.acknowledged = s.acknowledged || ack
		s.frameLeft = frameHeaderSize + payloadSize(head)
	}
	n, err := s.in.Read(b[:min(len(b), s.frameLeft)])
	s.frameLeft -= n
	s.heard.Store(true)
	return n, err
}
