package transport_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/testsvc"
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

// A lone reply is written by its handler's loop, which a full socket must not hold up.
func TestRepliesToACallerThatDoesNotReadArriveWholeLater(t *testing.T) {
	const size = 7000
	l := newLab(t, rpc.OverTCP())
	served := make(chan struct{}, 1)
	server := l.node()
	testsvc.RegisterProbe(server, testsvc.Funcs{Call: func(_ context.Context, seed []byte) ([]byte, error) {
		served <- struct{}{}
		return bytes.Repeat(seed, size/2), nil
	}}, rpc.OnLoop)
	l.ok(server.Listen(loopback))

	front, err := net.Listen("tcp", loopback)
	l.ok(err)
	defer front.Close()
	back, err := net.Dial("tcp", server.Addr())
	l.ok(err)
	defer back.Close()
	l.ok(back.(*net.TCPConn).SetReadBuffer(64 << 10))
	peer := l.node().Peer(front.Addr().String())
	defer peer.KeepConnected()()
	caller, err := front.Accept()
	l.ok(err)
	defer caller.Close()
	go io.Copy(back, caller) //nolint:errcheck // it ends when the test does
	paused := make(chan struct{})
	go func() {
		_, _ = io.Copy(caller, back)
		close(paused)
	}()
	l.ok(peer.Connect(l.Context()))
	l.ok(back.SetReadDeadline(time.Now()))
	<-paused

	var futures []*rpc.Future[[]byte]
	for i, flowing := 0, true; flowing; i++ {
		futures = append(futures, testsvc.NewProbeFuture(peer).Echo(l.Context(), []byte{byte(i), byte(i >> 8)}))
		select {
		case <-served:
		case <-time.After(200 * time.Millisecond):
			flowing = false // the socket is full, and so is the queue behind it
		}
	}
	l.ok(server.Do(l.Context(), func(context.Context) error { return nil }))
	l.ok(back.SetReadDeadline(time.Time{}))
	go io.Copy(caller, back) //nolint:errcheck // likewise
	for i, f := range futures {
		if reply, err := f.Await(l.Context()); err != nil || !bytes.Equal(reply, bytes.Repeat([]byte{byte(i), byte(i >> 8)}, size/2)) {
			l.Fatalf("reply %d is wrong: %v", i, err)
		}
	}
}
