package transport_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Among many calls on a real connection, contexts are polled at first and watched later.
func TestContextsEndCallsOnABusyConnection(t *testing.T) {
	overEach(t, func(l *lab) {
		started, ended := make(chan struct{}), make(chan struct{}, 1)
		server := l.serve(loopback, func(ctx context.Context, _ []byte) ([]byte, error) {
			started <- struct{}{}
			<-ctx.Done()
			select {
			case ended <- struct{}{}:
			default:
			}
			return nil, nil
		})
		client := l.node()
		peer := client.Peer(server.Addr())
		detached := l.node(rpc.InterceptOutgoing(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
			return context.WithoutCancel(ctx), nil, nil
		})).Peer(server.Addr())
		for range 20 {
			for _, p := range []*rpc.Peer{peer, detached} {
				testsvc.NewProbeAsync(p).Echo(l.Context(), nil, nil)
				<-started
			}
		}
		sync := func(target rpc.Target) func(context.Context) error {
			return func(ctx context.Context) error {
				_, err := testsvc.NewProbeClient(target).Echo(ctx, nil)
				return err
			}
		}
		for style, call := range map[string]func(context.Context) error{
			"goroutine": sync(peer),
			"detached":  sync(detached),
			"group":     sync(client.Group(server.Addr())),
			"fiber":     func(ctx context.Context) error { return client.Do(ctx, sync(peer)) },
			"future": func(ctx context.Context) error {
				_, err := testsvc.NewProbeFuture(peer).Echo(ctx, nil).Await(context.Background())
				return err
			},
		} {
			for _, age := range []time.Duration{0, 60 * time.Millisecond} {
				ctx, cancel := context.WithCancel(l.Context())
				go func() {
					<-started
					time.AfterFunc(age, cancel)
				}()
				if err := call(ctx); !errors.Is(err, context.Canceled) {
					l.Errorf("a %s call that was cancelled after %v gave %v", style, age, err)
				}
				<-ended
			}
		}
	})
}
