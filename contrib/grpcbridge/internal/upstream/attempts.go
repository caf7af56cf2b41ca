package upstream

import (
	"context"
	"io"
	"sync/atomic"

	"google.golang.org/grpc/stats"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/internal/status"
)

// attempts is one call's context. It keeps what grpc-go's errors do not tell: whether the server can have seen the call.
type attempts struct {
	context.Context
	tracker *tracker
	// sent counts the attempts that the server may have started. An interceptor can make several.
	sent     atomic.Int32
	lastSent atomic.Bool
	answered atomic.Bool // the server has sent a status
}

type attemptsKey struct{}

func (t *attempts) Value(key any) any {
	if _, ours := key.(attemptsKey); ours {
		return t
	}
	return t.Context.Value(key)
}

// outcome returns an error of grpc-go as the call's.
func (t *attempts) outcome(err error) error {
	if err == nil {
		return nil
	}
	if err == io.EOF { //nolint:errorlint // that is how older versions of grpc-go say it
		return status.Errorf(status.Internal, "the call ended without a response")
	}
	switch unsent := t.sent.Load() == 0 && !t.tracker.blind.Load(); {
	case unsent || t.answered.Load() || status.CodeOf(err) != status.Unavailable:
		return status.Failure(err, unsent)
	default:
		return status.Errorf(status.Unavailable, "%s; the call's outcome is unknown", grpcstatus.Convert(err).Message())
	}
}

// A tracker is the stats handler that fills in attempts, and tells a connector whom it has reached.
type tracker struct {
	connector *connector
	// blind says that an interceptor has sent a request under a context of its own, which may have been any call's.
	blind atomic.Bool
}

func (k *tracker) TagConn(ctx context.Context, info *stats.ConnTagInfo) context.Context {
	k.connector.note(dialResult{remote: info.RemoteAddr})
	return ctx
}

func (*tracker) HandleConn(context.Context, stats.ConnStats)                     {}
func (*tracker) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (k *tracker) HandleRPC(ctx context.Context, event stats.RPCStats) {
	switch event.(type) {
	case *stats.InPayload, *stats.OutPayload: // one for each item of a stream
		return
	}
	t, ok := ctx.Value(attemptsKey{}).(*attempts)
	if !ok {
		k.blind.Store(true)
		return
	}
	switch event := event.(type) {
	case *stats.Begin:
		// grpc-go retries by itself only what was never written, or what GOAWAY or REFUSED_STREAM has turned away unread.
		if t.lastSent.Swap(false) && event.IsTransparentRetryAttempt {
			t.sent.Add(-1)
		}
	case *stats.OutHeader:
		t.sent.Add(1)
		t.lastSent.Store(true)
	case *stats.InTrailer:
		t.answered.Store(true)
	}
}
