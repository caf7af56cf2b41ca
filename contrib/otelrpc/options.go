package otelrpc

import (
	"context"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type config struct {
	traces     trace.TracerProvider
	meters     metric.MeterProvider
	propagator propagation.TextMapPropagator
	background []string
}

// An Option configures [Instrument].
type Option struct{ apply func(*config) }

// TracerProvider replaces the global one.
func TracerProvider(p trace.TracerProvider) Option { return Option{func(c *config) { c.traces = p }} }

// MeterProvider replaces the global one.
func MeterProvider(p metric.MeterProvider) Option { return Option{func(c *config) { c.meters = p }} }

// Propagator sets how a trace travels in metadata. The default is W3C trace
// context and baggage, and not the global propagator, which starts out as none.
func Propagator(p propagation.TextMapPropagator) Option {
	return Option{func(c *config) { c.propagator = p }}
}

// Background names services ("kv.Store") or methods ("kv.Store/Poll") whose
// calls are only counted, with no span and no duration: heartbeats and long polls.
// The library's own are always among them.
func Background(names ...string) Option {
	names = slices.Clone(names)
	return Option{func(c *config) { c.background = append(c.background, names...) }}
}

// housekeeping are the library's services that nodes call for as long as they run.
var housekeeping = []string{
	"rpcgen.cluster.Membership", "rpcgen.cluster.Voter", "rpcgen.actor.Post", "rpcgen.actor.Census",
	"rpcgen.pubsub.Dispatcher", "rpcgen.memberlist.Gossip", "rpcgen.Reflection",
}

// Instrument makes a node report traces and metrics. Several nodes can take the
// same option. If a node is given several, the last one counts.
func Instrument(options ...Option) rpc.NodeOption {
	c := config{background: slices.Clone(housekeeping)}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&c)
		}
	}
	return *opaque.New[rpc.NodeOption](func(s *setup.Settings) error {
		t, err := newTelemetry(c.withDefaults())
		if err != nil {
			return fmt.Errorf("otelrpc.Instrument: %w", err)
		}
		s.Instrument = func(n *engine.Node) {
			observe.Add(n.Observers(), t)
			n.OnClose(t.gauges.follow(n))
		}
		return nil
	})
}

func (c config) withDefaults() config {
	if c.traces == nil {
		c.traces = otel.GetTracerProvider()
	}
	if c.meters == nil {
		c.meters = otel.GetMeterProvider()
	}
	if c.propagator == nil {
		c.propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})
	}
	return c
}

// Follow returns f with the span and baggage of ctx added to its context, for a
// fiber that starts with a context of its own. It takes no deadline or
// cancellation along, so the fiber can outlive the call.
//
//	node.Go(otelrpc.Follow(ctx, func(ctx context.Context) { /* still in the trace */ }))
func Follow(ctx context.Context, f func(context.Context)) func(context.Context) {
	span, bag := trace.SpanFromContext(ctx), baggage.FromContext(ctx)
	return func(ctx context.Context) { f(baggage.ContextWithBaggage(trace.ContextWithSpan(ctx, span), bag)) }
}
