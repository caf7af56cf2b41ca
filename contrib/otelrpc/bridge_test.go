package otelrpc_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/trace"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The call goes out over gRPC and comes in over gRPC, with one span at each end.
func TestATraceCrossesTheGRPCBridge(t *testing.T) {
	w := newWorld(t)
	server := w.node()
	export := testsvc.RegisterProbe(server, testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
		return []byte(baggage.FromContext(ctx).String() + " " + trace.SpanContextFromContext(ctx).TraceState().String()), nil
	}}, rpc.OnLoop)
	handler, err := grpcbridge.NewHandler(server, []*rpc.Export{export})
	if err != nil {
		t.Fatal(err)
	}
	web := httptest.NewUnstartedServer(handler)
	web.Config.Protocols = new(http.Protocols)
	web.Config.Protocols.SetUnencryptedHTTP2(true)
	web.Start()
	defer web.Close()
	client := w.node(grpcbridge.Outbound())
	defer client.Close()

	bag, err := baggage.Parse("tenant=north")
	w.ok(bag, err)
	state, err := trace.ParseTraceState("vendor=7")
	w.ok(state, err)
	parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled, TraceState: state})
	ctx := baggage.ContextWithBaggage(trace.ContextWithSpanContext(t.Context(), parent), bag)
	seen, err := testsvc.NewProbeClient(client.Peer("grpc+plaintext://"+web.Listener.Addr().String())).Echo(ctx, nil)
	if string(seen) != "tenant=north vendor=7" || err != nil {
		t.Errorf("the handler saw %q, %v", seen, err)
	}
	w.ok(nil, server.Close()) // which waits for the handler's span
	spans := w.spans.Ended()
	if got := tree(spans, parent.SpanID()); got != "client:Echo(server:Echo)" || len(spans) != 2 {
		t.Errorf("%d spans: %s", len(spans), got)
	}
	for _, span := range spans {
		if span.SpanKind() == trace.SpanKindClient {
			w.wantAttributes(span.Attributes(), "server.address=127.0.0.1")
		}
	}
}
