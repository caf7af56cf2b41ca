package rpc_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// handlerContext makes one call, whose handler runs work, and returns that handler's context.
func (w *world) handlerContext(mode rpc.Mode, work func(context.Context, *rpc.Node)) (ctx context.Context, server *rpc.Node) {
	w.Helper()
	server = w.server(mode, func(handlers context.Context, _ []byte) ([]byte, error) {
		ctx = handlers
		work(ctx, server)
		return nil, nil
	})
	w.ok(w.echo(w.peer(server), ""))
	synctest.Wait()
	return ctx, server
}

func TestAHandlersContextEndsWithTheHandlerAndSaysWhy(t *testing.T) {
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				untouched, _ := w.handlerContext(mode, func(context.Context, *rpc.Node) {})
				var derived, detached context.Context
				watched, _ := w.handlerContext(mode, func(ctx context.Context, _ *rpc.Node) {
					var cancel context.CancelFunc
					derived, cancel = context.WithTimeout(ctx, time.Hour)
					w.Cleanup(cancel)
					detached = context.WithoutCancel(ctx)
				})
				for _, ctx := range []context.Context{untouched, watched, derived} {
					<-ctx.Done()
					cause := context.Cause(ctx)
					if !errors.Is(ctx.Err(), context.Canceled) || !errors.Is(cause, context.Canceled) || !strings.Contains(cause.Error(), "context.WithoutCancel") {
						w.Errorf("%v ended with %v, because %v", ctx, ctx.Err(), cause)
					}
				}
				other := testsvc.NewProbeClient(w.peer(w.server(mode, nil)))
				_, err := other.Echo(untouched, nil)
				w.fails(err, rpc.Canceled, notExecuted, "context.WithoutCancel")
				_, err = other.Echo(detached, nil)
				w.ok(err)
			})
		})
	}
}

func TestAHandlersContextLastsForTheWorkThatItStarted(t *testing.T) {
	// Each kind of work makes calls that take a second, and gives the last one's outcome to done.
	type starter func(ctx context.Context, node *rpc.Node, slow *rpc.Group, done func(error))
	call := func(ctx context.Context, slow *rpc.Group) error {
		_, err := testsvc.NewProbeClient(slow).Echo(ctx, nil)
		return err
	}
	kinds := map[string]starter{
		"a callback": func(ctx context.Context, _ *rpc.Node, slow *rpc.Group, done func(error)) {
			testsvc.NewProbeAsync(slow).Echo(ctx, nil, func([]byte, error) { done(call(ctx, slow)) })
		},
		"a callback's callback, under a derived context": func(ctx context.Context, _ *rpc.Node, slow *rpc.Group, done func(error)) {
			ctx = rpc.WithMetadata(ctx, "k", "v")
			async := testsvc.NewProbeAsync(rpc.With(slow.Peers()[0], rpc.Timeout(time.Minute)))
			async.Echo(ctx, nil, func([]byte, error) { async.Echo(ctx, nil, func(_ []byte, err error) { done(err) }) })
		},
		"a future": func(ctx context.Context, _ *rpc.Node, slow *rpc.Group, done func(error)) {
			loop.Then(testsvc.NewProbeFuture(slow).Echo(ctx, nil), func([]byte) (int, error) {
				done(call(ctx, slow))
				return 0, nil
			})
		},
		"a broadcast": func(ctx context.Context, _ *rpc.Node, slow *rpc.Group, done func(error)) {
			testsvc.NewProbeBroadcast(slow).Echo(ctx, nil).Each(func(rpc.Reply[[]byte]) { done(call(ctx, slow)) })
		},
		"a scope": func(ctx context.Context, _ *rpc.Node, slow *rpc.Group, done func(error)) {
			loop.NewScope(ctx).Go(func(ctx context.Context) error {
				done(errors.Join(loop.Sleep(ctx, time.Second), call(ctx, slow)))
				return nil
			})
		},
		"a fiber's fiber": func(ctx context.Context, node *rpc.Node, slow *rpc.Group, done func(error)) {
			node.Go(func(context.Context) {
				_ = loop.Sleep(ctx, time.Second)
				node.Go(func(context.Context) { done(call(ctx, slow)) })
			})
		},
	}
	for kind, start := range kinds {
		for name, mode := range modes {
			t.Run(kind+"/"+name, func(t *testing.T) {
				runWorld(t, false, func(w *world) {
					slow := w.server(rpc.OnLoop, func(ctx context.Context, _ []byte) ([]byte, error) { return nil, loop.Sleep(ctx, time.Second) })
					outcome, began := make(chan error, 1), time.Now()
					ctx, _ := w.handlerContext(mode, func(ctx context.Context, node *rpc.Node) {
						start(ctx, node, node.Group(slow.Addr()), func(err error) { outcome <- err })
					})
					<-ctx.Done()
					if w.ok(<-outcome); time.Since(began) != 2*time.Second {
						w.Errorf("the context ended after %v, and the work takes 2s", time.Since(began))
					}
				})
			})
		}
	}
}

func TestCloseEndsAContextThatItsFibersWaitFor(t *testing.T) {
	runWorld(t, false, func(w *world) {
		ctx, server := w.handlerContext(rpc.Parallel, func(ctx context.Context, _ *rpc.Node) {
			loop.NewScope(ctx).Go(func(ctx context.Context) error { <-ctx.Done(); return nil })
		})
		w.ok(ctx.Err())
		server.Close()
		<-ctx.Done()
	})
}

func TestAOneWayHandlersContextEndsWithTheHandler(t *testing.T) {
	runWorld(t, false, func(w *world) {
		contexts := make(chan context.Context, 1)
		peer := w.peer(w.server(rpc.Parallel, func(ctx context.Context, data []byte) ([]byte, error) {
			contexts <- ctx
			return w.gated(ctx, data)
		}))
		w.ok(testsvc.NewProbeClient(peer).Note(w.ctx, nil))
		ctx := <-contexts
		peer.Disconnect()
		synctest.Wait()
		w.ok(ctx.Err())
		w.open()
		<-ctx.Done()
	})
}
