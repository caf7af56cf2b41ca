package otelrpc_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/rpcgen/rpcgen/contrib/otelrpc"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// A world is nodes that all report to one SDK.
type world struct {
	*testing.T
	network *rpctest.Network
	spans   *tracetest.SpanRecorder
	reader  *sdkmetric.ManualReader
	tracer  trace.Tracer
	options []otelrpc.Option
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, network: rpctest.NewNetwork(t), spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(w.spans))
	w.tracer = traces.Tracer("test")
	w.options = []otelrpc.Option{otelrpc.TracerProvider(traces), otelrpc.MeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(w.reader)))}
	return w
}

// run runs test in virtual time, and then checks that no span was left open.
func run(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		var w *world
		t.Cleanup(func() {
			synctest.Wait()
			if started, ended := len(w.spans.Started()), len(w.spans.Ended()); started != ended {
				t.Errorf("%d spans started and %d ended", started, ended)
			}
		})
		w = newWorld(t)
		test(w)
	})
}

func (w *world) node(options ...rpc.NodeOption) *rpc.Node {
	return w.network.Node("", append(options, otelrpc.Instrument(w.options...))...)
}

type handler = func(context.Context, []byte) ([]byte, error)

func (w *world) serve(call handler, options ...rpc.NodeOption) *rpc.Node {
	node := w.node(options...)
	testsvc.RegisterProbe(node, testsvc.Funcs{Call: call}, rpc.OnLoop)
	return node
}

func (w *world) client(server *rpc.Node) *testsvc.ProbeClient {
	return testsvc.NewProbeClient(w.node().Peer(server.Addr()))
}

func (w *world) traced(f func(ctx context.Context)) {
	ctx, span := w.tracer.Start(w.Context(), "root")
	defer span.End()
	f(ctx)
}

func (w *world) ok(_ any, err error) {
	w.Helper()
	if err != nil {
		w.Error(err)
	}
}

func (w *world) fails(code rpc.Code) func(any, error) {
	return func(_ any, err error) {
		w.Helper()
		if rpc.CodeOf(err) != code {
			w.Errorf("got %v, want %v", err, code)
		}
	}
}

// tree draws the spans under parent, as name(children), in sorted order.
func tree(spans []sdktrace.ReadOnlySpan, parent trace.SpanID) string {
	var drawn []string
	for _, s := range spans {
		if s.Parent().SpanID() != parent {
			continue
		}
		name := strings.TrimPrefix(s.Name(), "testsvc.Probe/")
		if s.SpanKind() != trace.SpanKindInternal {
			name = s.SpanKind().String() + ":" + name
		}
		if children := tree(spans, s.SpanContext().SpanID()); children != "" {
			name += "(" + children + ")"
		}
		drawn = append(drawn, name)
	}
	slices.Sort(drawn)
	return strings.Join(drawn, " ")
}

func (w *world) wantTree(want string) {
	w.Helper()
	synctest.Wait()
	if got := tree(w.spans.Ended(), trace.SpanID{}); got != want {
		w.Errorf("spans:\n got %s\nwant %s", got, want)
	}
}

// last returns the span of that kind which ended last.
func (w *world) last(kind trace.SpanKind) sdktrace.ReadOnlySpan {
	w.Helper()
	synctest.Wait()
	for _, s := range slices.Backward(w.spans.Ended()) {
		if s.SpanKind() == kind {
			return s
		}
	}
	w.Fatalf("no %v span", kind)
	return nil
}

func spell(attributes []attribute.KeyValue) string {
	var pairs []string
	for _, a := range attributes {
		pairs = append(pairs, fmt.Sprintf("%s=%v", a.Key, a.Value.AsInterface()))
	}
	slices.Sort(pairs)
	return strings.Join(pairs, " ")
}

func hasAll(spelt string, pairs []string) bool {
	return !slices.ContainsFunc(pairs, func(pair string) bool { return !slices.Contains(strings.Fields(spelt), pair) })
}

func (w *world) wantAttributes(attributes []attribute.KeyValue, pairs ...string) {
	w.Helper()
	if got := spell(attributes); !hasAll(got, pairs) {
		w.Errorf("got %s\nwant %s among them", got, pairs)
	}
}

// series returns a metric's values by their attributes. A histogram's value is its count.
func (w *world) series(name string) map[string]float64 {
	synctest.Wait()
	var all metricdata.ResourceMetrics
	w.ok(nil, w.reader.Collect(w.Context(), &all))
	found := map[string]float64{}
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name != strings.TrimSuffix(name, ":sum") {
				continue
			}
			switch data := m.Data.(type) {
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					value := float64(p.Count)
					if name != m.Name {
						value = p.Sum
					}
					found[spell(p.Attributes.ToSlice())] = value
				}
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					found[spell(p.Attributes.ToSlice())] = float64(p.Value)
				}
			case metricdata.Gauge[float64]:
				for _, p := range data.DataPoints {
					found[spell(p.Attributes.ToSlice())] = p.Value
				}
			}
		}
	}
	return found
}

// total adds up the series that have all the pairs.
func (w *world) total(name string, pairs ...string) (total float64) {
	for attributes, value := range w.series(name) {
		if hasAll(attributes, pairs) {
			total += value
		}
	}
	return total
}

func (w *world) wantTotal(want float64, name string, pairs ...string) {
	w.Helper()
	if got := w.total(name, pairs...); got != want {
		w.Errorf("%s%v is %v, want %v; all: %v", name, pairs, got, want, w.series(name))
	}
}
