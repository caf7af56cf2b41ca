package quic

import (
	"bytes"
	"net"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport/direct"
)

const (
	// quic-go ends a batch when another datagram would take it past fullBatch.
	fullBatch = 20 << 10
	// maxJoined is within the kernel's limits of 64 KiB and 64 datagrams.
	maxJoined = 3 * fullBatch
	// maxHold is the resolution of quic-go's own pacing.
	maxHold = time.Millisecond
)

// A joiner saves system calls. quic-go writes datagrams in batches, and a full batch is
// nearly always followed by another. So while full batches come back to back, the joiner
// holds each for up to maxHold and sends several in one system call. It does not hold
// the first of such a run, because its acknowledgement lets quic-go send more.
type joiner struct {
	wire direct.Datagrams

	mu sync.Mutex
	// What the batches of the run share. Between runs, control is empty.
	to      *net.UDPAddr
	control []byte
	held    *[]byte
	timed   bool

	last map[*net.UDPAddr]*lastDatagram
}

var joinBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, maxJoined)) }}

// write cannot report that a held batch failed to go out, so QUIC sees that as a loss. A
// failure also ends the run, so the next batch is sent at once and reports an error that persists.
func (j *joiner) write(b, control []byte, to *net.UDPAddr) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if last := j.last[to]; last != nil {
		last.note(b, control)
	}
	full := isFull(b, control)
	continues := len(j.control) > 0 && to == j.to && bytes.Equal(control, j.control) && len(b) <= fullBatch
	if continues && (full || j.held != nil) {
		j.hold(b)
		if !full || len(*j.held)+fullBatch > maxJoined {
			j.flush()
		}
		if !full {
			j.control = j.control[:0]
		}
		return nil
	}
	j.flush()
	_, _, err := j.wire.WriteMsgUDP(b, control, to)
	if j.control = j.control[:0]; full && err == nil {
		j.to, j.control = to, append(j.control, control...)
	}
	return err
}

func isFull(batch, control []byte) bool {
	if len(batch) <= fullBatch-maxDatagram {
		return false
	}
	size := segmentSize(control, len(batch))
	return size < len(batch) && len(batch)%size == 0
}

func (j *joiner) hold(batch []byte) {
	if j.held == nil {
		j.held = joinBuffers.Get().(*[]byte)
	}
	*j.held = append(*j.held, batch...)
	if !j.timed {
		j.timed = true
		time.AfterFunc(maxHold, func() {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.timed = false
			j.flush()
		})
	}
}

func (j *joiner) flush() {
	if j.held != nil {
		if _, _, err := j.wire.WriteMsgUDP(*j.held, j.control, j.to); err != nil {
			j.control = j.control[:0]
		}
		*j.held = (*j.held)[:0]
		joinBuffers.Put(j.held)
		j.held = nil
	}
}
