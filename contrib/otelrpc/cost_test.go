package otelrpc_test

import (
	"context"
	"testing"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/rpcgen/rpcgen/contrib/otelrpc"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// discard takes the place of an exporter, whose cost is not this package's.
type discard struct{ sdktrace.SpanProcessor }

func (discard) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (discard) OnEnd(sdktrace.ReadOnlySpan)                     {}

// BenchmarkCall counts both sides of a call in memory, with 256 in flight.
func BenchmarkCall(b *testing.B) {
	sdk := func(sampler sdktrace.Sampler) []rpc.NodeOption {
		return []rpc.NodeOption{otelrpc.Instrument(
			otelrpc.TracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSampler(sampler), sdktrace.WithSpanProcessor(discard{}))),
			otelrpc.MeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))))}
	}
	for _, c := range []struct {
		name    string
		options []rpc.NodeOption
	}{
		{"unused", nil},
		{"no SDK", []rpc.NodeOption{otelrpc.Instrument()}},
		{"not sampled", sdk(sdktrace.NeverSample())},
		{"sampled", sdk(sdktrace.AlwaysSample())},
	} {
		b.Run(c.name, func(b *testing.B) {
			network := rpctest.NewNetwork(b)
			server := network.Node("", c.options...)
			testsvc.RegisterProbe(server, testsvc.Funcs{}, rpc.OnLoop)
			probe := testsvc.NewProbeAsync(network.Node("", c.options...).Peer(server.Addr()))
			room := make(chan struct{}, 256)
			done := func(_ []byte, err error) {
				if err != nil {
					b.Error(err)
				}
				<-room
			}
			b.ReportAllocs()
			for b.Loop() {
				room <- struct{}{}
				probe.Echo(context.Background(), nil, done)
			}
			for range cap(room) {
				room <- struct{}{}
			}
		})
	}
}
