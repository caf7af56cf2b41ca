package grpcbridge

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"

	"connectrpc.com/connect"

	"github.com/rpcgen/rpcgen/internal/status"
)

// connect-go's own limit reads and inflates a message to its end, to tell its
// size. These readers stop at the limit.

func tooLarge(limit int) error {
	return status.Errorf(status.ResourceExhausted, "the request is over the server's limit of %d bytes", limit)
}

func contentType(r *http.Request) string { return strings.ToLower(r.Header.Get("Content-Type")) }

// enveloped reports whether each message of the body starts with its size.
func enveloped(r *http.Request) bool {
	kind := contentType(r)
	return strings.HasPrefix(kind, grpcType) || strings.HasPrefix(kind, "application/connect+")
}

// prefixSize is that of an envelope's flags and size.
const prefixSize = 5

// A body is read ahead, because net/http tells another goroutine of each read.
var readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// A requestBody keeps each message within the limit, and counts it as it arrives.
type requestBody struct {
	io.Closer
	limit   int
	single  bool // the method has one request
	message reservation

	in   *bufio.Reader
	left int // of the envelope
	err  error
}

// open must be followed by release, after the last read.
func (b *requestBody) open(w http.ResponseWriter, r *http.Request) {
	body := r.Body
	if !enveloped(r) {
		body, b.left = http.MaxBytesReader(w, body, int64(b.limit)), math.MaxInt
	}
	b.Closer, b.in = body, readers.Get().(*bufio.Reader)
	b.in.Reset(body)
}

func (b *requestBody) release() {
	b.message.clear()
	b.in.Reset(nil)
	readers.Put(b.in)
}

// decoded counts the message at its size after decompression, in place of what arrived.
func (b *requestBody) decoded(message []byte) error { return b.message.set(len(message), "receiver") }

func (b *requestBody) Read(p []byte) (int, error) {
	if b.err == nil && b.left == 0 {
		b.err = b.beginEnvelope()
	}
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.in.Read(p[:min(len(p), b.left)])
	b.left -= n
	if full := b.message.set(b.message.size+n, "receiver"); full != nil {
		b.err = toConnect(full)
		return 0, b.err
	}
	if b.single && b.left == 0 && err == nil {
		// connect-go would inflate the message now, and hold it uncounted until the request ends.
		if _, b.err = b.in.Peek(1); b.err == nil {
			b.err = toConnect(status.Errorf(status.Unimplemented, "the method has one request, and the client sent more"))
			return 0, b.err
		}
	}
	return n, err
}

func (b *requestBody) beginEnvelope() error {
	prefix, err := b.in.Peek(prefixSize)
	if err == io.EOF && len(prefix) > 0 {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(prefix[1:])
	if int64(size) > int64(b.limit) {
		return toConnect(tooLarge(b.limit))
	}
	b.left = prefixSize + int(size)
	return nil
}

func limitedGzip(limit int) connect.HandlerOption {
	return connect.WithCompression("gzip",
		func() connect.Decompressor { return &limitedInflater{limit: limit} },
		func() connect.Compressor { return gzip.NewWriter(io.Discard) })
}

type limitedInflater struct {
	gzip.Reader
	limit, size int
}

func (z *limitedInflater) Reset(r io.Reader) error {
	z.size = 0
	return z.Reader.Reset(r)
}

func (z *limitedInflater) Read(p []byte) (int, error) {
	n, err := z.Reader.Read(p)
	if z.size += n; z.size > z.limit {
		return 0, toConnect(tooLarge(z.limit))
	}
	return n, err
}
