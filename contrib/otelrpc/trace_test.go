package otelrpc_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rpcgen/rpcgen/contrib/otelrpc"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func sleepFor(d time.Duration) handler {
	return func(ctx context.Context, _ []byte) ([]byte, error) { return nil, loop.Sleep(ctx, d) }
}

func failWith(err error) handler {
	return func(context.Context, []byte) ([]byte, error) { return nil, err }
}

func TestEveryStyleIsTraced(t *testing.T) {
	const echo = "client:Echo(server:Echo)"
	items := func(yield func([]byte, error) bool) { _ = yield([]byte{1}, nil) && yield([]byte{2}, nil) }
	for name, c := range map[string]struct {
		call func(*world, context.Context, *rpc.Group)
		want string
	}{
		"sync": {func(w *world, ctx context.Context, g *rpc.Group) {
			w.ok(testsvc.NewProbeClient(g.Peers()[0]).Echo(ctx, make([]byte, 1<<20)))
		}, echo},
		"a call in a callback": {func(w *world, ctx context.Context, g *rpc.Group) {
			testsvc.NewProbeAsync(g).Echo(ctx, nil, func([]byte, error) { w.ok(testsvc.NewProbeClient(g).Echo(ctx, nil)) })
		}, echo + " " + echo},
		"future": {func(_ *world, ctx context.Context, g *rpc.Group) { testsvc.NewProbeFuture(g).Echo(ctx, nil) }, echo},
		"broadcast": {func(_ *world, ctx context.Context, g *rpc.Group) {
			testsvc.NewProbeBroadcast(g).Echo(ctx, nil)
		}, echo + " " + echo},
		"one-way broadcast": {func(w *world, ctx context.Context, g *rpc.Group) {
			w.ok(nil, testsvc.NewProbeBroadcast(g).Note(ctx, nil))
		}, "client:Note(server:Note) client:Note(server:Note)"},
		"streams": {func(w *world, ctx context.Context, g *rpc.Group) {
			probe := testsvc.NewProbeClient(g)
			w.ok(probe.Upload(ctx, probe.Chat(ctx, items)))
			for item, err := range probe.Download(ctx, nil) {
				w.ok(item, err)
			}
		}, "client:Chat(server:Chat) client:Download(server:Download) client:Upload(server:Upload)"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				group := w.node().Group(w.serve(nil).Addr(), w.serve(nil).Addr())
				w.traced(func(ctx context.Context) { c.call(w, ctx, group) })
				time.Sleep(time.Second)
				w.wantTree("root(" + c.want + ")")
				calls := float64(strings.Count(c.want, "client:"))
				w.wantTotal(calls, "rpc.client.call.duration", "rpc.status_code=OK")
				w.wantTotal(calls, "rpc.server.call.duration", "rpc.status_code=OK")
			})
		})
	}
}

func TestATraceCrossesHopsFibersAndCallsBack(t *testing.T) {
	run(t, func(w *world) {
		var tenant string
		last := w.serve(func(ctx context.Context, _ []byte) ([]byte, error) {
			tenant = baggage.FromContext(ctx).Member("tenant").Value()
			return nil, nil
		})
		var middle *rpc.Node
		middle = w.serve(func(ctx context.Context, _ []byte) ([]byte, error) {
			middle.Go(otelrpc.Follow(ctx, func(ctx context.Context) {
				w.ok(nil, loop.Sleep(ctx, time.Minute)) // past the call's deadline
				w.ok(testsvc.NewProbeClient(middle.Peer(last.Addr())).Read(ctx, nil))
			}))
			return testsvc.NewOtherClient(rpc.Caller(ctx)).Echo(ctx, nil)
		})
		first := w.node()
		testsvc.RegisterOther(first, testsvc.Funcs{}, rpc.Parallel)
		w.traced(func(ctx context.Context) {
			bag, err := baggage.Parse("tenant=north")
			w.ok(bag, err)
			target := rpc.With(first.Peer(middle.Addr()), rpc.Timeout(time.Second))
			w.ok(testsvc.NewProbeClient(target).Echo(baggage.ContextWithBaggage(ctx, bag), nil))
		})
		time.Sleep(2 * time.Minute)
		w.wantTree("root(client:Echo(server:Echo(client:Read(server:Read) client:testsvc.Other/Echo(server:testsvc.Other/Echo))))")
		if tenant != "north" {
			t.Errorf("the baggage at the last hop is %q", tenant)
		}
	})
}

func TestSpansFollowTheConventions(t *testing.T) {
	run(t, func(w *world) {
		server := w.serve(failWith(rpc.Errorf(rpc.NotFound, "no such key")))
		host, port, _ := strings.Cut(server.Addr(), ":")
		w.fails(rpc.NotFound)(testsvc.NewProbeClient(w.node().Peer(server.Self().String())).Echo(w.Context(), nil))
		client, served := w.last(trace.SpanKindClient), w.last(trace.SpanKindServer)
		want := "error.type=NOT_FOUND rpc.method=testsvc.Probe/Echo rpc.status_code=NOT_FOUND rpc.system.name=rpcgen rpcgen.not_executed=false server.address=" + host + " server.port=" + port
		if got := spell(client.Attributes()); got != want || client.Status().Code != codes.Error {
			t.Errorf("got %s, %v\nwant %s", got, client.Status(), want)
		}
		if got := spell(served.Attributes()); served.Status().Code != codes.Unset || strings.Contains(got, "error.type") || !strings.Contains(got, "network.peer.address") {
			t.Errorf("the caller's mistake gave the server %s, %v", got, served.Status())
		}
	})
}

func TestAGroupCallShowsItsAttempts(t *testing.T) {
	for name, c := range map[string]struct {
		first  handler
		hedge  time.Duration
		events []string
	}{
		"retry": {failWith(rpc.Errorf(rpc.Unavailable, "busy")), 0, []string{"rpcgen.attempt", "rpcgen.attempt.failed", "rpcgen.attempt"}},
		"hedge": {sleepFor(time.Hour), time.Second, []string{"rpcgen.attempt", "rpcgen.attempt", "rpcgen.attempt.failed"}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				good := w.serve(nil)
				group := w.node().Group(w.serve(c.first).Addr(), good.Addr())
				w.ok(testsvc.NewProbeClient(rpc.With(group, rpc.Hedge(c.hedge))).Read(w.Context(), nil))
				w.wantTree("client:Read(server:Read server:Read)")
				span := w.last(trace.SpanKindClient)
				var events []string
				for _, e := range span.Events() {
					events = append(events, e.Name)
				}
				if !slices.Equal(events, c.events) {
					t.Errorf("events: %v", events)
				}
				host, port, _ := strings.Cut(good.Addr(), ":")
				w.wantAttributes(span.Attributes(), "rpc.status_code=OK", "server.address="+host, "server.port="+port)
				w.wantTotal(1, "rpc.client.call.duration")
			})
		})
	}
}

func TestAOneWayCallEndsWhenItIsAcknowledged(t *testing.T) {
	run(t, func(w *world) {
		w.ok(nil, w.client(w.serve(sleepFor(time.Minute))).Note(w.Context(), nil))
		time.Sleep(time.Hour)
		if sent := w.total("rpc.client.call.duration:sum"); sent >= 1 {
			t.Errorf("the client's took %v s", sent)
		}
		w.wantTotal(60, "rpc.server.call.duration:sum", "rpc.status_code=OK")
	})
}

func TestTheServerReportsWhatItsCallerGot(t *testing.T) {
	for status, call := range map[string]handler{
		"INTERNAL":           func(context.Context, []byte) ([]byte, error) { panic("oops") },
		"RESOURCE_EXHAUSTED": func(context.Context, []byte) ([]byte, error) { return make([]byte, 2000), nil },
		"DEADLINE_EXCEEDED": func(context.Context, []byte) ([]byte, error) {
			return nil, loop.Sleep(context.Background(), time.Minute)
		},
		"UNKNOWN": failWith(errors.New(strings.Repeat("é\xff", 300))),
	} {
		run(t, func(w *world) {
			peer := w.node(rpc.Limit(rpc.Limits{Message: 1000})).Peer(w.serve(call).Addr())
			_, _ = testsvc.NewProbeClient(rpc.With(peer, rpc.Timeout(time.Second))).Echo(w.Context(), nil)
			time.Sleep(time.Hour)
			for _, kind := range []trace.SpanKind{trace.SpanKindClient, trace.SpanKindServer} {
				span := w.last(kind)
				w.wantAttributes(span.Attributes(), "rpc.status_code="+status)
				if text := span.Status().Description; !utf8.ValidString(text) || len(text) > 600 {
					t.Errorf("an exporter would choke on %q", text)
				}
			}
		})
	}
}

func TestCallsThatNeverLeaveAreTraced(t *testing.T) {
	run(t, func(w *world) {
		node := w.node(rpc.InterceptOutgoing(func(context.Context, rpc.CallInfo) (context.Context, func(error), error) {
			return nil, nil, rpc.Errorf(rpc.PermissionDenied, "no")
		}))
		w.fails(rpc.PermissionDenied)(testsvc.NewProbeClient(node.Peer("nowhere:1")).Echo(w.Context(), nil))
		w.wantAttributes(w.last(trace.SpanKindClient).Attributes(), "rpcgen.not_executed=true", "server.address=nowhere")
		w.fails(rpc.Unavailable)(testsvc.NewProbeClient(w.node().Group()).Echo(w.Context(), nil))
		w.wantTree("client:Echo client:Echo")
	})
}

func TestTraceContextInMetadata(t *testing.T) {
	const traceID, parent = "0af7651916cd43dd8448eb211c80319c", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-0"
	run(t, func(w *world) {
		var got rpc.Metadata
		server := w.serve(func(ctx context.Context, _ []byte) ([]byte, error) {
			got = rpc.RequestMetadata(ctx)
			return nil, nil
		})
		probe := w.client(server)
		ctx := rpc.WithMetadata(w.Context(), "tenant", "north")

		w.ok(probe.Echo(rpc.WithMetadata(ctx, "traceparent", parent+"0"), nil))
		w.wantTree("")
		w.wantTotal(1, "rpc.server.call.duration")

		w.ok(probe.Echo(rpc.WithMetadata(ctx, "traceparent", parent+"1"), nil))
		want := "00-" + traceID + "-" + w.last(trace.SpanKindClient).SpanContext().SpanID().String() + "-01"
		if !slices.Equal(got["traceparent"], []string{want}) || got.Get("tenant") != "north" {
			t.Errorf("got %v, want only the traceparent %s", got, want)
		}

		plain := testsvc.NewProbeClient(w.network.Node("").Peer(server.Addr()))
		w.ok(plain.Echo(rpc.WithMetadata(ctx, "traceparent", "nonsense"), nil))
		w.wantTree("server:Echo")

		tight := w.node(rpc.Limit(rpc.Limits{Metadata: 20})).Peer(server.Addr())
		w.ok(testsvc.NewProbeClient(tight).Echo(ctx, nil))
		if len(got) != 1 || got.Get("tenant") != "north" {
			t.Errorf("at the limit, got %v", got)
		}
	})
}

func TestClosingEndsSpans(t *testing.T) {
	run(t, func(w *world) {
		server := w.serve(sleepFor(time.Hour))
		call := testsvc.NewProbeFuture(w.node().Peer(server.Addr())).Echo(w.Context(), nil)
		synctest.Wait()
		w.ok(nil, server.Close())
		w.fails(rpc.Unavailable)(call.Await(w.Context()))
		w.wantTree("client:Echo(server:Echo)")
	})
}
