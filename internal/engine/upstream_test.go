package engine_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A mirror is an Upstream that answers one call for each token, with its request.
type mirror struct {
	tokens          chan struct{}
	started, closed atomic.Int64
	sendAway        context.CancelFunc // the latest connection
}

func (*mirror) Protocol() string { return "mirror" }
func (m *mirror) Close()         { m.closed.Add(1) }

func (m *mirror) Invoke(ctx context.Context, u *engine.UpstreamCall) error {
	m.started.Add(1)
	select {
	case <-m.tokens:
		u.Reply = buffer.Of(u.Request())
	case <-ctx.Done():
	}
	return ctx.Err()
}

func mirrored(t *testing.T, options ...rpc.NodeOption) (*rpc.Node, *rpc.Peer, *mirror) {
	m := &mirror{tokens: make(chan struct{})}
	node, err := rpc.NewNode(rpc.NewKey(), append(options, *opaque.New[rpc.NodeOption](func(s *setup.Settings) error {
		s.Dialers = map[string]setup.Dialer{"mirror": func(_ context.Context, n *engine.Node, _ string) (transport.Conn, error) {
			var info engine.UpstreamInfo
			info.Usable, m.sendAway = context.WithCancel(t.Context())
			return n.UpstreamConn(m, info), nil
		}}
		return nil
	}))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Close() })
	return node, node.Peer("mirror://a:1"), m
}

func TestUpstreamCallsPastTheWindowWaitUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const window = 4096
		_, peer, m := mirrored(t)
		ctx, cancel := context.WithCancel(t.Context())
		var last *rpc.Future[[]byte]
		for range window + 2 {
			last = testsvc.NewProbeFuture(peer).Echo(ctx, nil)
		}
		m.tokens <- struct{}{}
		if synctest.Wait(); m.started.Load() != window+1 {
			t.Errorf("%d calls have started after one answer", m.started.Load())
		}
		cancel()
		if _, err := last.Await(t.Context()); rpc.CodeOf(err) != rpc.Canceled || !rpc.NotExecuted(err) {
			t.Errorf("the call that waited: %v", err)
		}
	})
}

func TestARetiredUpstreamFinishesItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, peer, m := mirrored(t)
		running := testsvc.NewProbeFuture(peer).Echo(t.Context(), []byte("x"))
		synctest.Wait()
		m.sendAway()
		if synctest.Wait(); m.closed.Load() != 0 || (*engine.Peer)(peer).Connected() {
			t.Fatal("the connection is closed, or still takes calls")
		}
		close(m.tokens)
		if reply, err := running.Await(t.Context()); string(reply) != "x" {
			t.Errorf("got %q, %v", reply, err)
		}
		_, err := testsvc.NewProbeClient(peer).Echo(t.Context(), nil)
		if synctest.Wait(); err != nil || m.closed.Load() != 1 {
			t.Errorf("the next call gave %v, and %d connections are closed", err, m.closed.Load())
		}
	})
}

func TestUpstreamCallsWaitWhileRepliesPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 120
		node, peer, m := mirrored(t, rpc.Limit(rpc.Limits{Memory: 4 << 20}))
		close(m.tokens)
		stalled, answered := make(chan struct{}), 0
		node.Go(func(context.Context) { <-stalled })
		for range calls {
			testsvc.NewProbeAsync(peer).Echo(t.Context(), make([]byte, 12<<10), func(_ []byte, err error) {
				if answered++; err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		started := m.started.Load()
		close(stalled)
		if synctest.Wait(); started == calls || answered != calls {
			t.Errorf("%d calls started during the stall, and %d were answered after it", started, answered)
		}
	})
}

func TestARawUpstreamCallCanBeAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, peer, _ := mirrored(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		request := engine.Request{Route: (*engine.Peer)(peer).Route(), Method: desc.NewMethod(desc.MethodSpec{Service: new(desc.Service)})}
		for range 2 { // the first waits for the connection
			call.InvokeRaw(ctx, request, func(c *engine.Call) {
				synctest.Wait()
				c.Abandon(status.Errorf(status.Aborted, "enough"))
			}, func(c *engine.Call) {
				if err := c.Failure(); status.CodeOf(err) != status.Aborted {
					t.Errorf("got %v", err)
				}
			})
		}
	})
}
