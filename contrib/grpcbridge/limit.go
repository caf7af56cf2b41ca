package grpcbridge

import (
	"compress/gzip"
	"encoding/binary"
	"io"
	"net/http"
	"strings"

	"connectrpc.com/connect"

	"github.com/rpcgen/rpcgen/internal/engine"
)

// connect-go's own limit reads and inflates a message to its end, to tell its
// size. These readers stop at the limit.

func tooLarge(limit int) error {
	return engine.Errorf(engine.ResourceExhausted, "the request is over the server's limit of %d bytes", limit)
}

// enveloped reports whether each message of the body starts with its size.
func enveloped(r *http.Request) bool {
	kind := strings.ToLower(r.Header.Get("Content-Type"))
	return strings.HasPrefix(kind, "application/grpc") || strings.HasPrefix(kind, "application/connect+")
}

func limitBody(w http.ResponseWriter, r *http.Request, limit int) io.ReadCloser {
	if enveloped(r) {
		return &limitedEnvelopes{ReadCloser: r.Body, limit: limit}
	}
	return http.MaxBytesReader(w, r.Body, int64(limit))
}

type limitedEnvelopes struct {
	io.ReadCloser
	limit  int
	prefix [5]byte // flags, then the size
	unread []byte  // of prefix
	left   int     // of the message
	err    error
}

func (e *limitedEnvelopes) Read(p []byte) (n int, err error) {
	if e.err == nil && len(e.unread) == 0 && e.left == 0 {
		e.err = e.readPrefix()
	}
	switch {
	case e.err != nil:
		return 0, e.err
	case len(e.unread) > 0:
		n = copy(p, e.unread)
		e.unread = e.unread[n:]
		return n, nil
	}
	n, err = e.ReadCloser.Read(p[:min(len(p), e.left)])
	e.left -= n
	return n, err
}

func (e *limitedEnvelopes) readPrefix() error {
	if _, err := io.ReadFull(e.ReadCloser, e.prefix[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(e.prefix[1:])
	if int64(size) > int64(e.limit) {
		return toConnect(tooLarge(e.limit))
	}
	e.unread, e.left = e.prefix[:], int(size)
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
