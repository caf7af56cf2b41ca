package grpcbridge

import (
	"bufio"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

// gRPC-Web has a form in base64, which browsers' clients use by default and connect-go lacks.
const (
	webType     = grpcType + "-web"
	webTextType = webType + "-text"
)

// serveWebText passes next a request in gRPC-Web's binary form, if it came as text.
func serveWebText(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		codec, isText := strings.CutPrefix(contentType(r), webTextType)
		if !isText {
			next(w, r)
			return
		}
		r = r.Clone(r.Context())
		r.Header.Set("Content-Type", webType+codec)
		r.Body = &textReader{Closer: r.Body, text: bufio.NewReader(r.Body)}
		text := &textWriter{ResponseWriter: w}
		next(text, r)
		text.endRun()
	}
}

// A textReader decodes four characters at a time, because padding may end any of them.
type textReader struct {
	io.Closer
	text   *bufio.Reader
	group  [4]byte
	plain  [3]byte
	unread []byte
}

func (t *textReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		if len(t.unread) == 0 {
			// The client may be waiting for an answer to what has been read.
			if n > 0 && t.text.Buffered() < len(t.group) {
				break
			}
			err = t.decodeGroup()
		}
		copied := copy(p[n:], t.unread)
		n, t.unread = n+copied, t.unread[copied:]
	}
	return n, err
}

func (t *textReader) decodeGroup() error {
	for have := 0; have < len(t.group); {
		c, err := t.text.ReadByte()
		switch {
		case err == io.EOF && have > 0:
			return io.ErrUnexpectedEOF
		case err != nil:
			return err
		case c != '\r' && c != '\n':
			t.group[have] = c
			have++
		}
	}
	size, err := base64.StdEncoding.Decode(t.plain[:], t.group[:])
	t.unread = t.plain[:size]
	return err
}

// A textWriter pads at each flush, so that the client can read all that was sent.
type textWriter struct {
	http.ResponseWriter
	run io.WriteCloser
}

func (t *textWriter) Unwrap() http.ResponseWriter { return t.ResponseWriter }

func (t *textWriter) Write(p []byte) (int, error) {
	if t.run == nil {
		t.relabel()
		t.run = base64.NewEncoder(base64.StdEncoding, t.ResponseWriter)
	}
	return t.run.Write(p)
}

func (t *textWriter) WriteHeader(status int) {
	t.relabel()
	t.ResponseWriter.WriteHeader(status)
}

// Flush has no way to report an error, and the next Write meets it too.
func (t *textWriter) Flush() {
	t.endRun()
	_ = http.NewResponseController(t.ResponseWriter).Flush()
}

func (t *textWriter) endRun() {
	t.relabel()
	if t.run != nil {
		_, t.run = t.run.Close(), nil
	}
}

func (t *textWriter) relabel() {
	kind := t.Header().Get("Content-Type")
	if codec, ok := strings.CutPrefix(kind, webType); ok && !strings.HasPrefix(kind, webTextType) {
		t.Header().Set("Content-Type", webTextType+codec)
	}
}
