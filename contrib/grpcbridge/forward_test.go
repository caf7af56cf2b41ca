package grpcbridge

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/relay"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// resetAfter is a bridge to a server that cancels the first call after a while.
func resetAfter(wait time.Duration) relay.Bridge {
	const (
		ack    = "\x00\x00\x00\x04\x01\x00\x00\x00\x00"
		cancel = "\x00\x00\x04\x03\x00\x00\x00\x00\x01\x00\x00\x00\x08"
	)
	return func(ctx context.Context, _ string, limits limits.Limits, timings transport.Timings) (relay.Foreign, error) {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		go func() {
			_, _ = io.WriteString(far, probeFrame)
			for end := time.Now().Add(wait); time.Until(end) > 0; time.Sleep(min(time.Until(end), 4*time.Second)) {
				_, _ = io.WriteString(far, ack)
			}
			_, _ = io.WriteString(far, cancel)
		}()
		d := dialer{origin: "http://server", limits: limits, timings: timings}
		conn, err := d.greet(ctx, &pausable{Conn: near, ctx: context.Background()})
		if err != nil {
			return nil, err
		}
		return newUpstream(d, conn), nil
	}
}

func TestResetAtTheServersDeadline(t *testing.T) {
	for _, c := range []struct {
		timeout, early time.Duration
		want           rpc.Code
	}{
		{time.Hour + 900*time.Microsecond, 900 * time.Microsecond, rpc.DeadlineExceeded},
		{28*time.Hour + 900*time.Millisecond, 900 * time.Millisecond, rpc.DeadlineExceeded},
		{time.Minute, 100 * time.Millisecond, rpc.Canceled},
	} {
		synctest.Test(t, func(t *testing.T) {
			node, err := rpc.NewNode(rpc.NewKey(), *opaque.New[rpc.NodeOption](func(s *setup.Settings) error {
				s.Dialers = map[string]setup.Dialer{"test": new(relay.Relay).Dialer("test", resetAfter(c.timeout-c.early))}
				return nil
			}))
			if err != nil {
				t.Fatal(err)
			}
			defer node.Close()
			ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
			defer cancel()
			_, err = testsvc.NewProbeClient(node.Peer("test://server")).Echo(ctx, nil)
			if rpc.CodeOf(err) != c.want || rpc.NotExecuted(err) || ctx.Err() != nil {
				t.Errorf("%v before a deadline of %v: got %v, want %v", c.early, c.timeout, err, c.want)
			}
		})
	}
}
