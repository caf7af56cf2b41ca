package echo

import (
	"sync"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rpcgen/rpcgen/contrib/otelrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})

// providers sample and batch every span and aggregate every metric, and export nothing.
var providers = sync.OnceValues(func() (*trace.TracerProvider, *metric.MeterProvider) {
	return trace.NewTracerProvider(trace.WithSampler(trace.AlwaysSample()), trace.WithBatcher(tracetest.NewNoopExporter())),
		metric.NewMeterProvider(metric.WithReader(metric.NewManualReader()))
})

func instrumentNode() rpc.NodeOption {
	traces, meters := providers()
	return otelrpc.Instrument(otelrpc.TracerProvider(traces), otelrpc.MeterProvider(meters), otelrpc.Propagator(propagator))
}

func grpcTelemetry() []otelgrpc.Option {
	traces, meters := providers()
	return []otelgrpc.Option{otelgrpc.WithTracerProvider(traces), otelgrpc.WithMeterProvider(meters), otelgrpc.WithPropagators(propagator)}
}
