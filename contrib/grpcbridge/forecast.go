package grpcbridge

import (
	"io"
	"sync/atomic"
)

// A forecast is how many bytes of a request stream are sure to come without a wait
// for the caller. connect-go writes each item to a pipe in two pieces, and net/http
// makes a frame of each read, so reading on joins many items in one frame.
type forecast struct {
	bytes atomic.Int64
	ahead int // of the next item; only the sender touches it
}

// announce is called before item is sent.
func (f *forecast) announce(item []byte, more bool) {
	size := prefixSize + len(item) - f.ahead
	if f.ahead = 0; more {
		f.ahead = prefixSize
	}
	f.bytes.Add(int64(size + f.ahead))
}

// gather reads until p is full, or nothing more is sure to come.
func (f *forecast) gather(pipe io.Reader, p []byte) (n int, err error) {
	for {
		var piece int
		piece, err = pipe.Read(p[n:])
		n += piece
		if f.bytes.Add(int64(-piece)) <= 0 || n == len(p) || err != nil {
			return n, err
		}
	}
}
