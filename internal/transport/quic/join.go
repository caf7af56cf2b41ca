package quic

import (
	"bytes"
	"net"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport/direct"
)

const (
	// quic-go ends a train when another datagram would take it past fullTrain.
	fullTrain = 20 << 10
	// maxJoined is within the kernel's limits of 64 KiB and 64 datagrams.
	maxJoined = 3 * fullTrain
	// maxHold is the resolution of quic-go's own pacing.
	maxHold = time.Millisecond
)

// A joiner sends a run of quic-go's trains of datagrams in fewer system calls.
// A train that ends only because it is full nearly always has another behind it.
// The first of a run is not held, so its acknowledgement keeps the run going.
type joiner struct {
	wire direct.Datagrams

	mu sync.Mutex
	// What the trains of the run share. Between runs, control is empty.
	to      *net.UDPAddr
	control []byte
	held    *[]byte
	timed   bool

	last map[*net.UDPAddr]*lastDatagram
}

var joinBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, maxJoined)) }}

// write reports no failure of what it has held, which QUIC takes for a loss.
// That ends the run, so the next train reports a failure that lasts.
func (j *joiner) write(b, control []byte, to *net.UDPAddr) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if last := j.last[to]; last != nil {
		last.note(b, control)
	}
	full := isFull(b, control)
	continues := len(j.control) > 0 && to == j.to && bytes.Equal(control, j.control) && len(b) <= fullTrain
	if continues && (full || j.held != nil) {
		j.hold(b)
		if !full || len(*j.held)+fullTrain > maxJoined {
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

func isFull(train, control []byte) bool {
	if len(train) <= fullTrain-maxDatagram {
		return false
	}
	size := segmentSize(control, len(train))
	return size < len(train) && len(train)%size == 0
}

func (j *joiner) hold(train []byte) {
	if j.held == nil {
		j.held = joinBuffers.Get().(*[]byte)
	}
	*j.held = append(*j.held, train...)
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
