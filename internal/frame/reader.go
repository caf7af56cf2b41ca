package frame

import (
	"encoding/binary"
	"fmt"
	"io"
)

const (
	// A reader's buffer starts small, because most connections are quiet.
	quietBuffer = 1 << 10
	busyBuffer  = 128 << 10
)

// A Reader cuts a byte stream into frames, a whole read at a time.
type Reader struct {
	source io.Reader
	buffer []byte
	unread []byte // the tail of what buffer holds
	filled bool   // the last read reached the buffer's end
	total  uint64 // bytes read from source
	skip   uint64 // bytes to drop when they come
}

// NewReader returns a Reader of source.
func NewReader(source io.Reader) *Reader { return &Reader{source: source} }

// Fill reads once. It invalidates the frames that Next has returned.
func (r *Reader) Fill() error {
	// The buffer grows with the bytes that came, never with a declared length.
	size := len(r.buffer)
	switch {
	case size == 0:
		size = quietBuffer
	case len(r.unread) == size || r.filled && size < busyBuffer:
		size *= 2
	case size > busyBuffer && len(r.unread) == 0:
		size = busyBuffer
	}
	if size != len(r.buffer) {
		r.buffer = make([]byte, size)
	}
	have := len(r.unread)
	if have > 0 && &r.unread[0] != &r.buffer[0] {
		copy(r.buffer, r.unread)
	}
	n, err := r.source.Read(r.buffer[have:])
	r.unread, r.filled = r.buffer[:have+n], have+n == size
	r.total += uint64(n)
	r.Skip(0)
	if n > 0 {
		return nil // an error comes again with the next read
	}
	return err
}

// Offset returns where in the source the next frame begins.
func (r *Reader) Offset() uint64 { return r.total - uint64(len(r.unread)) }

// ResetOffset makes Offset count from the next frame.
func (r *Reader) ResetOffset() { r.total = uint64(len(r.unread)) }

// Skip drops the next bytes, which must be whole frames.
func (r *Reader) Skip(bytes uint64) {
	r.skip += bytes
	now := min(r.skip, uint64(len(r.unread)))
	r.unread, r.skip = r.unread[now:], r.skip-now
}

// Next parses the next frame into f. It returns false if Fill must come first.
func (r *Reader) Next(f *Frame) (bool, error) {
	if len(r.unread) < prefixSize {
		return false, nil
	}
	prefix := binary.LittleEndian.Uint32(r.unread)
	size := int(prefix >> 8)
	if size > MaxSize {
		return false, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, MaxSize)
	}
	end := prefixSize + size
	if len(r.unread) < end {
		return false, nil
	}
	err := f.parse(Kind(prefix), r.unread[prefixSize:end:end])
	r.unread = r.unread[end:]
	return err == nil, err
}

// Read waits for one frame.
func (r *Reader) Read(f *Frame) error {
	for {
		if ok, err := r.Next(f); ok || err != nil {
			return err
		}
		if err := r.Fill(); err != nil {
			return err
		}
	}
}
