package grpcbridge

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/relay"
	"github.com/rpcgen/rpcgen/internal/status"
)

const (
	// maxAttempts bounds how often a request that the server turned away unread is sent.
	maxAttempts = 4
	// reserveStep is how much of a response may arrive before it counts against the limit on memory.
	reserveStep = 32 << 10
)

// A trip is one call's HTTP request and response. It keeps what
// connect-go's errors do not tell: above all, whether the server can have seen the call.
type trip struct {
	upstream *upstream
	call     *relay.Forwarded
	header   http.Header // the call's metadata
	sent     atomic.Bool // the last attempt's headers were written
	answered chan struct{}
	coming   forecast

	// Set before answered is closed.
	response *http.Response
	body     io.ReadCloser

	// Set before answered is closed, or by the reader of the response.
	failure    error
	unreserved int
	closed     bool
}

type tripKey struct{}

// trips is connect-go's HTTP client. It finds each request's trip in the context.
type trips struct{}

func (trips) Do(request *http.Request) (*http.Response, error) {
	x, _ := request.Context().Value(tripKey{}).(*trip)
	defer close(x.answered)
	delete(request.Header, "Accept-Encoding") // net/http asks for none, and a server would take it for metadata
	maps.Copy(request.Header, x.header)
	if x.response, x.failure = x.send(request); x.failure != nil {
		_ = request.Body.Close() // stops whoever writes to it
		return nil, x.failure
	}
	x.body, x.response.Body = x.response.Body, x
	if request.GetBody == nil {
		// net/http does not watch the context while it waits for a request stream's next item.
		context.AfterFunc(request.Context(), func() { _ = x.body.Close() })
	}
	return x.response, nil
}

// send makes a further attempt only if the server is certain not to have started the last.
func (x *trip) send(original *http.Request) (*http.Response, error) {
	ctx := httptrace.WithClientTrace(original.Context(), &httptrace.ClientTrace{WroteHeaders: func() { x.sent.Store(true) }})
	var spent *h2conn
	for attempt := 1; ; attempt++ {
		conn, err := x.upstream.connection(spent)
		if err != nil {
			return nil, x.turnedAway(err)
		}
		request := original.WithContext(ctx)
		var stream *unreadBody
		if original.GetBody == nil {
			stream = &unreadBody{body: original.Body, coming: &x.coming}
			request.Body = stream
		} else if request.Body, err = original.GetBody(); err != nil {
			return nil, x.turnedAway(err)
		}
		x.sent.Store(false)
		response, err := conn.RoundTrip(request)
		switch {
		case err == nil:
			return response, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !x.sent.Load() && strings.Contains(err.Error(), "header list larger"):
			return nil, status.Failure(status.Errorf(status.ResourceExhausted, "the metadata is over the gRPC server's limit: %w", err), true)
		case !x.sent.Load(), sentAway(err):
			spent = conn
		case !refused(err):
			return nil, x.lost(err)
		}
		if attempt == maxAttempts || stream != nil && !stream.withdraw() {
			return nil, x.turnedAway(err)
		}
	}
}

// sentAway reports that a GOAWAY has named the request as one that the server will not process.
// net/http does not export that error. Were its text to change, the call's outcome would count as unknown.
func sentAway(err error) bool {
	return err.Error() == "http2: Transport received Server's graceful shutdown GOAWAY"
}

// A reset has the fields of HTTP/2's stream error, which net/http does not
// export but converts to any type that has them.
type reset struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (reset) Error() string { return "the stream was reset" }

const refusedStream = 0x7

// resetCodes are those that gRPC's specification does not map to Internal.
var resetCodes = map[uint32]status.Code{
	refusedStream: status.Unavailable,
	0x8:           status.Canceled,          // CANCEL
	0xb:           status.ResourceExhausted, // ENHANCE_YOUR_CALM
	0xc:           status.PermissionDenied,  // INADEQUATE_SECURITY
}

func refused(err error) bool {
	r, ok := errors.AsType[reset](err)
	return ok && r.Code == refusedStream
}

func (x *trip) turnedAway(err error) error {
	return status.Failure(status.Errorf(status.Unavailable, "%s did not take the call: %v", x.upstream.origin, err), true)
}

func (x *trip) lost(err error) error {
	code := status.Unavailable
	if r, ok := errors.AsType[reset](err); ok {
		code = cmp.Or(resetCodes[r.Code], status.Internal)
	}
	return status.Errorf(code, "the response from %s broke off: %v; the call's outcome is unknown", x.upstream.origin, err)
}

// Read reads the response's body.
func (x *trip) Read(b []byte) (int, error) {
	if x.failure != nil || x.closed {
		return 0, cmp.Or(x.failure, io.ErrClosedPipe)
	}
	n, err := x.body.Read(b)
	if err != nil && err != io.EOF { // one that wraps it is no clean end
		x.failure = x.lost(err)
	} else if x.unreserved += n; x.unreserved > reserveStep {
		x.failure, x.unreserved = x.call.Reserve(x.unreserved), 0
	}
	if x.failure != nil {
		return 0, x.failure
	}
	return n, err
}

// Close resets the stream, unless that has ended.
func (x *trip) Close() error {
	x.closed = true
	return x.body.Close()
}

// An unreadBody lends a request stream to one attempt. Until that reads from
// it, the stream can go to another.
type unreadBody struct {
	body   io.ReadCloser
	coming *forecast

	mu           sync.Mutex
	read, closed bool
}

func (b *unreadBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	closed := b.closed
	b.read = b.read || !closed
	b.mu.Unlock()
	if closed {
		return 0, io.ErrClosedPipe
	}
	return b.coming.gather(b.body, p)
}

// withdraw ends the loan, and reports whether the stream is untouched.
func (b *unreadBody) withdraw() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	return !b.read
}

func (b *unreadBody) Close() error {
	if b.withdraw() {
		return nil
	}
	return b.body.Close()
}
