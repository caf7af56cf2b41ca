package grpcgo

import (
	"context"
	"testing"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/contrib/otelrpc"
)

// spans passes on each span that ends.
type spans chan sdktrace.ReadOnlySpan

func (s spans) ExportSpans(_ context.Context, ended []sdktrace.ReadOnlySpan) error {
	for _, span := range ended {
		s <- span
	}
	return nil
}

func (spans) Shutdown(context.Context) error { return nil }

func TestEitherKindOfTelemetryJoinsCallerAndHandler(t *testing.T) {
	for name, connect := range map[string]func(*cluster, trace.TracerProvider, *hooked) *grpcgo.Conn{
		"otelgrpc": func(c *cluster, provider trace.TracerProvider, impl *hooked) *grpcgo.Conn {
			options := []otelgrpc.Option{otelgrpc.WithTracerProvider(provider), otelgrpc.WithPropagators(propagation.TraceContext{})}
			return grpcgo.NewConn(c.serve(impl, grpc.StatsHandler(otelgrpc.NewServerHandler(options...))), grpc.WithStatsHandler(otelgrpc.NewClientHandler(options...)))
		},
		"otelrpc": func(c *cluster, provider trace.TracerProvider, impl *hooked) *grpcgo.Conn {
			c.options = append(c.options, otelrpc.Instrument(otelrpc.TracerProvider(provider), otelrpc.Propagator(propagation.TraceContext{})))
			return grpcgo.NewConn(c.serve(impl))
		},
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, c *cluster) {
				ended, inHandler := make(spans, 16), make(chan trace.SpanID, 2)
				wantBoth(t, connect(c, sdktrace.NewTracerProvider(sdktrace.WithSyncer(ended)), &hooked{hook: func(ctx context.Context) error {
					inHandler <- trace.SpanContextFromContext(ctx).SpanID()
					return nil
				}}), codes.OK)
				byID := map[trace.SpanID]sdktrace.ReadOnlySpan{}
				for range 4 {
					span := <-ended
					byID[span.SpanContext().SpanID()] = span
				}
				for _, method := range []string{"EmptyCall", "StreamingOutputCall"} {
					served := byID[<-inHandler]
					if served == nil || served.SpanKind() != trace.SpanKindServer || served.Name() != "grpc.testing.TestService/"+method {
						t.Fatalf("the handler of %s has the span %v", method, served)
					}
					if caller := byID[served.Parent().SpanID()]; caller == nil || caller.SpanKind() != trace.SpanKindClient || caller.Name() != served.Name() {
						t.Errorf("the parent of %s is %v", method, caller)
					}
				}
			})
		})
	}
}
