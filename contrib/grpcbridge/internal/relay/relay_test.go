package relay

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A slowServer answers one call for each token.
type slowServer struct {
	tokens  chan struct{}
	started atomic.Int64
}

func (*slowServer) Server() (uint64, string) { return 1, "slow" }
func (*slowServer) Usable() context.Context  { return context.Background() }
func (*slowServer) Close()                   {}

func (s *slowServer) Forward(ctx context.Context, _ *Forwarded) error {
	s.started.Add(1)
	select {
	case <-s.tokens:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// A watchedHost counts the goroutines that it starts and the lines of log that it is given.
type watchedHost struct {
	sched.Host
	goroutines, logged atomic.Int64
}

func (h *watchedHost) Go(role sched.Role, f func()) {
	h.goroutines.Add(1)
	h.Host.Go(role, f)
}

func (h *watchedHost) Write(line []byte) (int, error) {
	h.logged.Add(1)
	return len(line), nil
}

func bridgedNode(t *testing.T, server Foreign) (*rpc.Node, *watchedHost) {
	host := &watchedHost{Host: sched.CurrentHost()}
	dial := new(Relay).Dialer("slow", func(context.Context, string, limits.Limits, transport.Timings) (Foreign, error) { return server, nil })
	n := engine.NewNode(engine.Config{
		Host: host, Transport: noTransport{}, Log: slog.New(slog.NewTextHandler(host, nil)),
		DialScheme: func(ctx context.Context, n *engine.Node, _, hostPort string) (transport.Conn, error) {
			return dial(ctx, n, hostPort)
		},
	})
	t.Cleanup(func() {
		n.Close()
		time.Sleep(time.Minute) // in virtual time, for the relay to close too
	})
	return (*rpc.Node)(n), host
}

func TestEachAnswerAtTheLimitStartsOneWaitingCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiting = 200
		server := &slowServer{tokens: make(chan struct{})}
		node, host := bridgedNode(t, server)
		client := testsvc.NewProbeFuture(node.Peer("slow://server:1"))
		for range maxForwarded + waiting {
			client.Echo(t.Context(), nil)
		}
		synctest.Wait()
		before := host.goroutines.Load()
		for answered := range int64(waiting) {
			if started := server.started.Load(); started != maxForwarded+answered {
				t.Fatalf("%d calls have started after %d answers", started, answered)
			}
			server.tokens <- struct{}{}
			synctest.Wait()
		}
		if started, spawned := server.started.Load()-maxForwarded, host.goroutines.Load()-before; started != waiting || spawned != waiting {
			t.Errorf("%d answers started %d calls on %d goroutines", waiting, started, spawned)
		}
	})
}

func TestTheRelayLogsNothingWhenItsNodeHangsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, host := bridgedNode(t, new(slowServer))
		for range 20 {
			if _, err := testsvc.NewProbeClient(node.Peer("other@slow://server:1")).Echo(t.Context(), nil); rpc.CodeOf(err) != rpc.Unauthenticated {
				t.Fatal(err)
			}
		}
		if synctest.Wait(); host.logged.Load() > 0 {
			t.Errorf("%d lines were logged", host.logged.Load())
		}
	})
}
