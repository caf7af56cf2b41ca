package rpc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/stub"
)

// styles make one call in each of the four ways.
var styles = map[string]func(context.Context, *rpc.Group, []byte) ([]byte, error){
	"sync": func(ctx context.Context, g *rpc.Group, data []byte) ([]byte, error) {
		return testsvc.NewProbeClient(g.Peers()[0]).Echo(ctx, data)
	},
	"async": func(ctx context.Context, g *rpc.Group, data []byte) ([]byte, error) {
		return loop.Park(context.Background(), func(resume func([]byte, error)) {
			testsvc.NewProbeAsync(g.Peers()[0]).Echo(ctx, data, resume)
		})
	},
	"future": func(ctx context.Context, g *rpc.Group, data []byte) ([]byte, error) {
		return testsvc.NewProbeFuture(g.Peers()[0]).Echo(ctx, data).Await(context.Background())
	},
	"broadcast": func(ctx context.Context, g *rpc.Group, data []byte) ([]byte, error) {
		replies, _ := testsvc.NewProbeBroadcast(g).Echo(ctx, data).All(context.Background())
		return replies[0].Value, replies[0].Err
	},
	"balanced": func(ctx context.Context, g *rpc.Group, data []byte) ([]byte, error) {
		return testsvc.NewProbeClient(g).Echo(ctx, data)
	},
}

// inEveryStyle runs test with each style, from a goroutine and from a fiber.
func inEveryStyle(t *testing.T, mode rpc.Mode, serve func(*world) handler, test func(w *world, call handler)) {
	t.Helper()
	for name, style := range styles {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				client := w.node()
				group := client.Group(w.server(mode, serve(w)).Addr())
				call := func(ctx context.Context, data []byte) ([]byte, error) { return style(ctx, group, data) }
				test(w, call)
				w.onLoop(client, func(context.Context) { test(w, call) })
			})
		})
	}
}

func TestMessagesOfEverySizeArriveWhole(t *testing.T) {
	data := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			inEveryStyle(t, mode, func(*world) handler { return nil }, func(w *world, call handler) {
				for _, size := range []int{0, 1, 1000, 32<<10 - 5, 32<<10 - 4, 32<<10 - 3, 64<<10 - 4, 100_000, len(data)} {
					got, err := call(w.ctx, data[:size])
					if err != nil || !bytes.Equal(got, data[:size]) {
						w.Fatalf("%d bytes came back as %d: %v", size, len(got), err)
					}
				}
			})
		})
	}
}

func TestDeadlineAndCancellationTravel(t *testing.T) {
	var seen chan error
	inEveryStyle(t, rpc.Parallel, func(*world) handler {
		seen = make(chan error, 1)
		return func(ctx context.Context, _ []byte) ([]byte, error) {
			<-ctx.Done()
			seen <- ctx.Err()
			return nil, ctx.Err()
		}
	}, func(w *world, call handler) {
		check := func(ctx context.Context, code rpc.Code, want error) {
			began := time.Now()
			_, err := call(ctx, nil)
			w.fails(err, code, mayHaveRun)
			if atServer := <-seen; !errors.Is(err, want) || !errors.Is(atServer, want) || time.Since(began) != time.Second {
				w.Fatalf("after %v the caller saw %v and the handler %v", time.Since(began), err, atServer)
			}
			_, err = call(ctx, nil)
			w.fails(err, code, notExecuted)
		}
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		check(ctx, rpc.DeadlineExceeded, context.DeadlineExceeded)
		ctx, cancel = context.WithCancel(w.ctx)
		time.AfterFunc(time.Second, cancel)
		check(ctx, rpc.Canceled, context.Canceled)
	})
}

func TestMetadata(t *testing.T) {
	inEveryStyle(t, rpc.OnLoop, func(w *world) handler {
		next := w.peer(w.server(rpc.OnLoop, func(ctx context.Context, _ []byte) ([]byte, error) {
			return fmt.Append(nil, rpc.RequestMetadata(ctx)), rpc.AddResponseMetadata(ctx, "hop", "second")
		}))
		return func(ctx context.Context, _ []byte) ([]byte, error) {
			forwarded, err := testsvc.NewProbeClient(next).Echo(ctx, nil)
			err = errors.Join(err, rpc.AddResponseMetadata(ctx, "Served-By", "first"))
			return fmt.Append(nil, rpc.RequestMetadata(ctx), " ", string(forwarded)), err
		}
	}, func(w *world, call handler) {
		ctx, response := rpc.ResponseMetadata(rpc.WithMetadata(w.ctx, "User", "a"))
		got, err := call(rpc.WithMetadata(ctx, "user", "b"), nil)
		w.ok(err)
		if string(got) != "map[user:[a b]] map[]" || len(response()) != 1 || response().Get("served-BY") != "first" {
			w.Fatalf("the handlers saw %s, and the response had %v", got, response())
		}
	})
}

func TestErrors(t *testing.T) {
	failures := map[string]error{
		"plain":   errors.New("it broke"),
		"coded":   rpc.Errorf(rpc.NotFound, "key %q: %w", "k", testsvc.ErrMissing),
		"typed":   fmt.Errorf("writing: %w", &testsvc.QuotaError{Limit: 7}),
		"context": rpc.Errorf(rpc.Aborted, "gave up: %w", context.DeadlineExceeded),
	}
	inWorld(t, func(w *world) {
		last := w.peer(w.server(rpc.OnLoop, func(_ context.Context, name []byte) ([]byte, error) { return nil, failures[string(name)] }))
		relay := w.peer(w.server(rpc.OnLoop, testsvc.NewProbeClient(last).Echo))
		for _, peer := range []*rpc.Peer{last, relay} {
			for name, want := range failures {
				got := w.echo(peer, name)
				w.fails(got, rpc.CodeOf(want), mayHaveRun)
				quota, typed := errors.AsType[*testsvc.QuotaError](got)
				if got.Error() != want.Error() || typed != (name == "typed") || typed && quota.Limit != 7 ||
					errors.Is(got, testsvc.ErrMissing) != (name == "coded") || errors.Is(got, context.DeadlineExceeded) != (name == "context") {
					w.Errorf("%s arrived as %#v", name, got)
				}
			}
		}
	})
}

func TestNotExecutedIsAboutThisCallOnly(t *testing.T) {
	inWorld(t, func(w *world) {
		nowhere := w.node().Peer("nowhere:1")
		direct := w.echo(nowhere, "")
		w.fails(direct, rpc.Unavailable, notExecuted, "nowhere:1")
		relayed := w.echo(w.peer(w.server(rpc.OnLoop, testsvc.NewProbeClient(nowhere).Echo)), "")
		w.fails(relayed, rpc.Unavailable, mayHaveRun, "nowhere:1")
		if !rpc.NotExecuted(fmt.Errorf("wrapped: %w", direct)) || rpc.NotExecuted(errors.Join(direct, relayed)) || rpc.NotExecuted(nil) {
			w.Error("wrapping or joining changed the answer")
		}

		peer := w.peer(w.server(rpc.Parallel, untilCancelled))
		call := w.start(w.ctx, peer, "")
		synctest.Wait()
		w.breakLinks()
		w.fails(w.outcome(call), rpc.Unavailable, mayHaveRun, "unknown")
	})
}

func TestAPanicFailsOneCallAndStaysOnTheServer(t *testing.T) {
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				peer := w.peer(w.server(mode, func(_ context.Context, data []byte) ([]byte, error) {
					switch string(data) {
					case "panic":
						panic("secret")
					case "exit":
						runtime.Goexit()
					case "nil error":
						return nil, (*testsvc.QuotaError)(nil)
					}
					return data, nil
				}))
				for _, how := range []string{"panic", "exit", "nil error"} {
					bad, good := w.start(w.ctx, peer, how), w.start(w.ctx, peer, "")
					w.fails(w.outcome(bad), rpc.Internal, mayHaveRun)
					w.ok(w.outcome(good))
					if strings.Contains(w.outcome(bad).Error(), "secret") {
						w.Error("the panic's text reached the caller")
					}
				}
				if log := w.log.String(); !strings.Contains(log, "secret") || !strings.Contains(log, "call_test.go") {
					w.Errorf("the log lacks the panic or its stack: %s", log)
				}
			})
		})
	}
}

func TestAHandlersReturnDoesNotCancelItsWork(t *testing.T) {
	inWorld(t, func(w *world) {
		slow := w.peer(w.server(rpc.OnLoop, func(ctx context.Context, data []byte) ([]byte, error) {
			return data, loop.Sleep(ctx, time.Second)
		}))
		var later *rpc.Future[[]byte]
		front := w.peer(w.server(rpc.OnLoop, func(ctx context.Context, _ []byte) ([]byte, error) {
			later = w.start(ctx, slow, "")
			return nil, nil
		}))
		ctx, cancel := context.WithTimeout(w.ctx, time.Minute)
		w.ok(w.outcome(w.start(ctx, front, "")))
		cancel()
		w.ok(w.outcome(later))
	})
}

func TestArgumentsAreEncodedBeforeTheStubReturns(t *testing.T) {
	inWorld(t, func(w *world) {
		self := w.server(rpc.OnLoop, nil)
		data := []byte("before")
		call := testsvc.NewProbeFuture(self.Peer(self.Addr())).Echo(w.ctx, data)
		items := testsvc.NewProbeClient(self.Peer(self.Addr())).Download(w.ctx, data)
		copy(data, "after!")
		if got, err := call.Await(w.ctx); string(got) != "before" {
			w.Errorf("got %q, %v", got, err)
		}
		if got, err := collect(items); got != "before" {
			w.Errorf("got %q, %v", got, err)
		}
	})
}

func TestCallbacksRunOnceAsFibersAndNeverInsideTheStub(t *testing.T) {
	inWorld(t, func(w *world) {
		client, server := w.node(), w.server(rpc.OnLoop, nil)
		ended, cancel := context.WithCancel(w.ctx)
		cancel()
		var events record
		call := func(ctx context.Context) {
			async := testsvc.NewProbeAsync(client.Peer(server.Addr()))
			for _, ctx := range []context.Context{ended, ctx} {
				async.Echo(ctx, nil, func(_ []byte, err error) { events.add(rpc.CodeOf(err).String()) })
			}
			async.Echo(ctx, nil, nil)
			time.Sleep(time.Millisecond) // holds the loop
			events.add("returned")
		}
		w.onLoop(client, call)
		w.saw(&events, "returned", "Canceled", "OK")

		events = record{}
		other := loop.New()
		defer other.Close()
		client.Go(func(context.Context) { <-w.gate })
		w.ok(other.Do(w.ctx, func(ctx context.Context) error { call(ctx); return nil }))
		w.saw(&events, "returned", "Canceled", "OK")
	})
}

func TestCloseCompletesEveryCall(t *testing.T) {
	inWorld(t, func(w *world) {
		client := w.node()
		peer := client.Peer(w.server(rpc.Parallel, untilCancelled).Addr())
		var events record
		note := func(_ []byte, err error) { events.add(fmt.Sprint(rpc.CodeOf(err), rpc.NotExecuted(err))) }
		testsvc.NewProbeAsync(peer).Echo(w.ctx, nil, note)
		client.Go(func(context.Context) { note(testsvc.NewProbeClient(peer).Echo(w.ctx, nil)) })
		synctest.Wait()
		client.Close()
		testsvc.NewProbeAsync(peer).Echo(w.ctx, nil, note)
		w.saw(&events, "Canceled false", "Canceled false", "Canceled true")
	})
}

func TestAStalledLoopDelaysOnlyItself(t *testing.T) {
	inWorld(t, func(w *world) {
		other := loop.New()
		defer other.Close()
		for _, mode := range []rpc.Mode{rpc.Parallel, rpc.On(other)} {
			server, client := w.server(rpc.OnLoop, w.gated), w.node()
			testsvc.RegisterOther(server, testsvc.Funcs{}, mode)
			client.Go(func(context.Context) { <-w.gate })
			peer := client.Peer(server.Addr())
			for range 400 { // well past the stalled loop's credit
				w.start(w.ctx, peer, padded("", 30_000))
			}
			time.Sleep(time.Minute)
			_, err := testsvc.NewOtherClient(peer).Echo(w.ctx, make([]byte, 1<<20))
			w.ok(err)
			_, err = testsvc.NewOtherFuture(peer).Echo(w.ctx, nil).Await(w.ctx)
			w.ok(err)
		}
		if !strings.Contains(w.log.String(), "gated") {
			w.Errorf("the stall's stack is not in the log: %s", &w.log)
		}
		w.open()
	})
}

func TestMutualCallsDoNotDeadlock(t *testing.T) {
	inWorld(t, func(w *world) {
		bounce := func(ctx context.Context, data []byte) ([]byte, error) {
			if len(data) < 20_000 {
				return nil, nil
			}
			return testsvc.NewProbeClient(rpc.Caller(ctx)).Echo(ctx, data[:len(data)-2000])
		}
		peer := w.server(rpc.OnLoop, bounce).Peer(w.server(rpc.OnLoop, bounce).Addr())
		var callers sync.WaitGroup
		for range 300 {
			callers.Go(func() {
				if err := w.echo(peer, padded("", 40_000)); err != nil {
					w.Error(err)
				}
			})
		}
		callers.Wait()
	})
}

func TestCaller(t *testing.T) {
	inWorld(t, func(w *world) {
		var callers []*rpc.Peer
		server := w.server(rpc.OnLoop, func(ctx context.Context, _ []byte) ([]byte, error) {
			callers = append(callers, rpc.Caller(ctx))
			return nil, nil
		})
		var events record
		agent := w.node() // does not listen
		testsvc.RegisterProbe(agent, testsvc.Funcs{Call: events.handler}, rpc.OnLoop)
		peer := agent.Peer(server.Addr())
		w.ok(errors.Join(w.echo(peer, ""), w.echo(peer, "")))
		caller := callers[0]
		if caller != callers[1] || rpc.Caller(w.ctx) != nil || caller.Member().Incarnation != agent.Self().Incarnation {
			w.Fatalf("the callers are %v", callers)
		}
		caller.OnEnd(func(error) { events.add("ended") })
		group := server.Group()
		group.Add(caller)
		_, err := testsvc.NewProbeBroadcast(group).Echo(w.ctx, []byte("called back")).All(w.ctx)
		w.ok(err)
		peer.Disconnect()
		w.fails(caller.Wait(w.ctx), rpc.Unavailable, mayHaveRun)
		w.ok(w.echo(peer, ""))
		w.fails(w.echo(caller, ""), rpc.Unavailable, notExecuted)
		w.saw(&events, "called back", "ended")
	})
}

func TestWithdrawAndRestore(t *testing.T) {
	inWorld(t, func(w *world) {
		server := w.node()
		w.ok(server.Listen(":0"))
		peer := w.peer(server)
		w.fails(w.echo(peer, ""), rpc.Unimplemented, notExecuted, "Probe")
		export := testsvc.RegisterProbe(server, testsvc.Funcs{Call: w.gated}, rpc.Parallel)
		running := w.start(w.ctx, peer, "")
		synctest.Wait()
		export.Withdraw()
		w.fails(w.echo(peer, ""), rpc.Unavailable, notExecuted, "withdrawn")
		w.open()
		w.ok(w.outcome(running))
		export.Restore("Echo")
		w.ok(w.echo(peer, ""))
		_, err := testsvc.NewProbeClient(peer).Read(w.ctx, nil)
		w.fails(err, rpc.Unavailable, notExecuted)

		for want, mistake := range map[string]func(){
			"already registered": func() { testsvc.RegisterProbe(server, testsvc.Funcs{}, rpc.OnLoop) },
			"rpc.OnLoop":         func() { testsvc.RegisterOther(server, testsvc.Funcs{}, rpc.Mode{}) },
			`no method "echo"`:   func() { export.Withdraw("echo") },
		} {
			if got := panicOf(mistake); !strings.Contains(got, want) {
				w.Errorf("the panic is %q, want %q in it", got, want)
			}
		}
	})
}

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestTimeoutOption(t *testing.T) {
	inWorld(t, func(w *world) {
		target := rpc.With(w.peer(w.server(rpc.Parallel, w.gated)), rpc.Timeout(time.Second))
		began := time.Now()
		w.fails(w.echo(target, ""), rpc.DeadlineExceeded, mayHaveRun)
		w.fails(w.outcome(w.start(w.ctx, target, "")), rpc.DeadlineExceeded, mayHaveRun)
		if time.Since(began) != 2*time.Second {
			w.Errorf("two calls took %v", time.Since(began))
		}
		w.fails(w.echo(rpc.With(target, rpc.Timeout(-1)), ""), rpc.DeadlineExceeded, notExecuted)
	})
}

func TestInterceptors(t *testing.T) {
	var events *record
	trace := func(ctx context.Context, call rpc.CallInfo) (context.Context, func(error), error) {
		side := map[bool]string{true: "in", false: "out"}[call.Incoming]
		if call.Incoming && rpc.RequestMetadata(ctx).Get("token") != "good" {
			return nil, nil, rpc.Errorf(rpc.Unauthenticated, "no token")
		}
		return rpc.WithMetadata(ctx, "token", "good"), func(err error) { events.add(side + " " + call.Method + " " + rpc.CodeOf(err).String()) }, nil
	}
	inWorld(t, func(w *world) {
		server := w.server(rpc.OnLoop, nil, rpc.InterceptIncoming(trace))
		group := w.node(rpc.InterceptOutgoing(trace)).Group(server.Addr())
		for _, style := range styles {
			events = new(record)
			_, err := style(w.ctx, group, nil)
			w.ok(err)
			w.saw(events, "in Echo OK", "out Echo OK")
		}
		events = new(record)
		_, err := collect(testsvc.NewProbeClient(group).Download(w.ctx, nil))
		w.ok(err)
		w.saw(events, "in Download OK", "out Download OK")

		stranger := w.peer(server)
		w.fails(w.echo(stranger, ""), rpc.Unauthenticated, notExecuted, "no token")
		w.ok(testsvc.NewProbeClient(stranger).Note(w.ctx, nil))
		w.fails(stranger.Flush(w.ctx), rpc.Unauthenticated, notExecuted, "no token")
	})
}

func TestAContextThatOutlivesItsHandlerStillExpires(t *testing.T) {
	watchers := map[string]func(context.Context) <-chan struct{}{
		"only the channel": context.Context.Done,
		"a child": func(ctx context.Context) <-chan struct{} {
			child, cancel := context.WithCancel(ctx)
			time.AfterFunc(time.Hour, cancel)
			return child.Done()
		},
		"AfterFunc": func(ctx context.Context) <-chan struct{} {
			done := make(chan struct{})
			context.AfterFunc(ctx, func() { close(done) })
			return done
		},
	}
	for name, watch := range watchers {
		runWorld(t, false, func(w *world) {
			var done <-chan struct{}
			peer := w.peer(w.server(rpc.OnLoop, func(ctx context.Context, _ []byte) ([]byte, error) {
				done = watch(ctx)
				loop.NewScope(ctx).Go(func(context.Context) error { return loop.Sleep(w.ctx, time.Hour) })
				return nil, nil
			}))
			began := time.Now()
			w.ok(w.echo(rpc.With(peer, rpc.Timeout(time.Minute)), ""))
			runtime.GC()
			if <-done; time.Since(began) != time.Minute {
				w.Errorf("%s ended after %v", name, time.Since(began))
			}
		})
	}
}

func TestAnInterceptorsPanicLeavesNothingOpen(t *testing.T) {
	inWorld(t, func(w *world) {
		var events record
		client := w.node(rpc.InterceptOutgoing(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
			return ctx, func(err error) { events.add(rpc.CodeOf(err).String()) }, nil
		}), rpc.InterceptOutgoing(func(context.Context, rpc.CallInfo) (context.Context, func(error), error) { panic("bug") }))
		if got := panicOf(func() { _ = testsvc.NewProbeClient(client.Peer("m:1")).Note(w.ctx, nil) }); got != "bug" {
			w.Errorf("the panic is %q", got)
		}
		w.ok(client.Flush(w.ctx))
		w.saw(&events, "Internal")
	})
}

func TestErrorsWithOneNameInTwoPackagesStayApart(t *testing.T) {
	namesake := errors.New("missing")
	stub.MarkError("testsvc.ErrMissing", namesake)
	inWorld(t, func(w *world) {
		err := w.echo(w.peer(w.server(rpc.OnLoop, failing(testsvc.ErrMissing))), "")
		if !errors.Is(err, testsvc.ErrMissing) || errors.Is(err, namesake) {
			w.Errorf("got %#v", err)
		}
	})
}
