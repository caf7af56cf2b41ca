package otelrpc_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rpcgen/rpcgen/contrib/otelrpc"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

const serverDuration = "rpc.server.call.duration"

// block holds the handler's loop.
func block(context.Context, []byte) ([]byte, error) {
	time.Sleep(10 * time.Second)
	return nil, nil
}

func TestRefusalsAreVisible(t *testing.T) {
	for status, setUp := range map[string]func(w *world) *rpc.Node{
		"RESOURCE_EXHAUSTED": func(w *world) *rpc.Node { return w.serve(sleepFor(time.Hour), rpc.Limit(rpc.Limits{Memory: 500})) },
		"DEADLINE_EXCEEDED":  func(w *world) *rpc.Node { return w.serve(block) },
		"PERMISSION_DENIED": func(w *world) *rpc.Node {
			node := w.node()
			testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.Parallel, rpc.Allow("ada"))
			return node
		},
		"UNAVAILABLE": func(w *world) *rpc.Node {
			node := w.node()
			testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.OnLoop).Withdraw()
			return node
		},
	} {
		run(t, func(w *world) {
			peer := w.node().Peer(setUp(w).Addr())
			testsvc.NewProbeFuture(peer).Echo(w.Context(), nil)
			synctest.Wait()
			_, _ = testsvc.NewProbeClient(rpc.With(peer, rpc.Timeout(time.Second))).Read(w.Context(), nil)
			want := []string{"rpc.method=testsvc.Probe/Read", "rpcgen.refused=true", "error.type=" + status}
			w.wantTotal(1, serverDuration, want...)
			span := w.last(trace.SpanKindServer)
			w.wantAttributes(span.Attributes(), want...)
			if span.Status().Code != codes.Error || !span.Parent().Equal(w.last(trace.SpanKindClient).SpanContext().WithRemote(true)) {
				t.Errorf("%s: status %v, parent %v", status, span.Status(), span.Parent())
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestAPeerCannotAddSeries(t *testing.T) {
	run(t, func(w *world) {
		server := w.serve(func(_ context.Context, code []byte) ([]byte, error) { return nil, rpc.Errorf(rpc.Code(code[0]), "odd") })
		for i := range byte(20) {
			peer := w.network.Node(fmt.Sprint("caller", i), rpc.OnUndelivered(func(rpc.Undelivered) {})).Peer(server.Addr())
			w.fails(rpc.Unimplemented)(nil, callByName(w, peer, fmt.Sprint("made.Up", i), "Get"))
			_, _ = testsvc.NewProbeClient(peer).Echo(w.Context(), []byte{100 + i})
			synctest.Wait()
			w.fails(rpc.Unimplemented)(nil, callByName(w, peer, "testsvc.Probe", fmt.Sprint("Get", i)))
		}
		w.wantTotal(40, serverDuration, "rpc.method=_OTHER")
		w.wantTotal(20, serverDuration, "rpc.status_code=UNKNOWN")
		if series := w.series(serverDuration); len(series) != 2 {
			t.Error(series)
		}
		span := w.last(trace.SpanKindServer)
		w.wantAttributes(span.Attributes(), "rpc.method_original=testsvc.Probe/Get19")
		if span.Name() != "rpcgen" {
			t.Errorf("the span's name is %q", span.Name())
		}
	})
}

func callByName(w *world, peer *rpc.Peer, service, method string) error {
	m := desc.NewMethod(desc.MethodSpec{Service: &desc.Service{Name: service}, Name: method, Shape: desc.OneWay})
	w.ok(nil, call.Send(w.Context(), engine.Request{Route: opaque.Open[*engine.Route](peer), Method: m}))
	return peer.Flush(w.Context())
}

func init() { actor.Register("nothing", wire.Empty()) }

func TestBackgroundCallsAreOnlyCounted(t *testing.T) {
	run(t, func(w *world) {
		w.options = append(w.options, otelrpc.Background("testsvc.Probe/Read"))
		a, b := w.serve(nil), w.node()
		w.traced(func(ctx context.Context) {
			var app *cluster.App
			for _, node := range []*rpc.Node{a, b} {
				var err error
				app, err = cluster.Join(ctx, node, "app", cluster.Fixed(a.Addr(), b.Addr()))
				w.ok(app, err)
				time.Sleep(10 * time.Second)
			}
			w.ok(cluster.NewMutex(app, "lock", 2).Lock(ctx))
			w.ok(pubsub.Serve(a, pubsub.Semantics{}))
			w.ok(pubsub.Connect(ctx, b, a.Addr(), "reader"))
			actor.NewSystem(a)
			if _, err := actor.Lookup[struct{}](ctx, actor.NewSystem(b), a.Addr(), "nobody"); err == nil {
				t.Error("found nobody")
			}
			probe := testsvc.NewProbeClient(b.Peer(a.Addr()))
			w.ok(probe.Read(ctx, nil))
			w.ok(probe.Echo(ctx, nil))
			time.Sleep(5 * time.Minute)
		})
		w.ok(nil, b.Close())
		w.wantTree("root(client:Echo(server:Echo))")
		w.wantTotal(1, serverDuration)
		w.wantTotal(1, "rpc.client.call.duration")
		for _, method := range []string{"rpcgen.cluster.Membership/Greet", "rpcgen.cluster.Voter/Ask", "rpcgen.pubsub.Dispatcher/Attach", "rpcgen.actor.Post/Lookup", "testsvc.Probe/Read"} {
			if w.total("rpcgen.background.calls", "rpc.method="+method, "rpcgen.direction=incoming") == 0 {
				t.Errorf("%s was not counted: %v", method, w.series("rpcgen.background.calls"))
			}
		}
	})
}

func TestAStalledLoopShows(t *testing.T) {
	run(t, func(w *world) {
		server, client := w.serve(block), w.node()
		second := loop.New()
		defer second.Close()
		testsvc.RegisterOther(server, testsvc.Funcs{Call: sleepFor(20 * time.Second)}, rpc.On(second))
		peer, its := client.Peer(server.Addr()), "rpcgen.node="+server.Addr()
		testsvc.NewOtherFuture(peer).Echo(w.Context(), nil)
		testsvc.NewProbeFuture(peer).Echo(w.Context(), nil)
		testsvc.NewProbeFuture(peer).Read(w.Context(), nil)
		time.Sleep(5 * time.Second)

		w.wantTotal(1, "rpcgen.calls", its, "rpcgen.state=waiting")
		w.wantTotal(2, "rpcgen.calls", its, "rpcgen.state=running")
		w.wantTotal(3, "rpcgen.calls", "rpcgen.node="+client.Addr(), "rpcgen.state=sent")
		w.wantTotal(1, "rpcgen.connections", its)
		w.wantTotal(1, "rpcgen.loop.stalls", its, "rpcgen.loop=node")
		w.wantTotal(1, "rpcgen.loop.fibers", "rpcgen.loop=testsvc.Other", "rpcgen.state=parked")
		for _, name := range []string{"rpcgen.loop.lag", "rpcgen.loop.lag.max"} {
			if lag := w.total(name, its, "rpcgen.loop=node"); lag < 4 || lag > 5 {
				t.Errorf("%s is %v s after a stall of 5 s", name, lag)
			}
		}

		time.Sleep(time.Minute)
		w.wantTotal(20, serverDuration+":sum", "rpc.method=testsvc.Probe/Read")
		for _, span := range w.spans.Ended() {
			if took := span.EndTime().Sub(span.StartTime()); span.Name() == "testsvc.Probe/Read" && took < 20*time.Second {
				t.Errorf("the %v span leaves out the wait for the loop: %v", span.SpanKind(), took)
			}
		}
		w.ok(nil, server.Close())
		if series := w.series("rpcgen.connections"); len(series) != 1 {
			t.Errorf("a closed node still reports: %v", series)
		}
	})
}
