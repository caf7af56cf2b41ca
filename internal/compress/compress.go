// Package compress makes and reads the compressed form of a message, which is raw DEFLATE.
package compress

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/rpcgen/rpcgen/internal/buffer"
)

const (
	// MinSize is that of the smallest message that is worth compressing.
	MinSize = 256
	// maxRatio is the most that DEFLATE can do: 258 bytes from two bits.
	maxRatio = 1032
)

// A deflater is pooled because its tables take most of a megabyte.
type deflater struct {
	flate *flate.Writer
	out   *buffer.Buffer
	room  int // what out may yet take
}

var deflaters = sync.Pool{New: func() any {
	d := new(deflater)
	d.flate, _ = flate.NewWriter(d, flate.DefaultCompression) // only a bad level fails
	return d
}}

var errNoGain = errors.New("the message does not shrink")

func (d *deflater) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, errNoGain
	}
	d.out = d.out.Append(p)
	return len(p), nil
}

// Deflate sets message.Compressed, unless the message is small or does not shrink. It must not be shared yet.
func Deflate(message *buffer.Buffer) {
	size := message.Size()
	if size < MinSize {
		return
	}
	d, _ := deflaters.Get().(*deflater)
	d.room = size - 1
	d.flate.Reset(d)
	if _, err := d.flate.Write(message.Bytes); err == nil && d.flate.Close() == nil {
		message.Compressed, d.out.Inflated = d.out, size
	} else {
		d.out.Release()
	}
	d.out = nil
	deflaters.Put(d)
}

// CheckSize judges a peer's word that size bytes inflate to so many, before any memory is set aside for them.
func CheckSize(size int, inflated uint64, limit int) error {
	switch {
	case inflated > uint64(limit):
		return fmt.Errorf("a message of %d bytes is over the announced limit of %d", inflated, limit)
	case inflated <= uint64(size) || inflated > uint64(size)*maxRatio:
		return fmt.Errorf("%d bytes cannot be the compressed form of %d", size, inflated)
	}
	return nil
}

type resettable interface {
	io.Reader
	flate.Resetter
}

type inflater struct {
	flate resettable
	in    bytes.Reader
	extra [1]byte
}

var inflaters = sync.Pool{New: func() any {
	i := new(inflater)
	i.flate, _ = flate.NewReader(&i.in).(resettable)
	return i
}}

// Inflate returns the message of the given size that data is the compressed form of. It stops at that size, whatever data holds.
func Inflate(data []byte, size int) (*buffer.Buffer, error) {
	i, _ := inflaters.Get().(*inflater)
	defer inflaters.Put(i)
	i.in.Reset(data)
	defer i.in.Reset(nil)
	message := buffer.New(size)
	message.Bytes = message.Bytes[:size]
	if err := i.fill(message.Bytes); err != nil {
		message.Release()
		return nil, fmt.Errorf("its compressed form is corrupt: %w", err)
	}
	return message, nil
}

func (i *inflater) fill(message []byte) error {
	if err := i.flate.Reset(&i.in, nil); err != nil {
		return err
	}
	n, err := io.ReadFull(i.flate, message)
	if err != nil {
		return fmt.Errorf("after %d of the declared %d bytes: %s", n, len(message), err.Error()) // wrapped, io.EOF could pass for a stream's end
	}
	switch n, err := i.flate.Read(i.extra[:]); {
	case n > 0:
		return fmt.Errorf("it holds more than the declared %d bytes", len(message))
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("it has no proper end: %w", err)
	case i.in.Len() > 0:
		return fmt.Errorf("%d bytes follow its end", i.in.Len())
	}
	return nil
}
