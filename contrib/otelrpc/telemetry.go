package otelrpc

import (
	"errors"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/rpcconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/status"
)

const scope = "github.com/rpcgen/rpcgen/contrib/otelrpc"

// telemetry turns one node's calls into spans and measurements.
type telemetry struct {
	config
	tracer                         trace.Tracer
	clientDuration, serverDuration metric.Float64Histogram
	backgroundCalls                metric.Int64Counter
	gauges                         *gauges
	// The methods by full name. Only names that this program has are in them.
	called, served sync.Map
	// unknown and unknownBackground stand for all the names that it lacks.
	unknown, unknownBackground *method
}

func newTelemetry(c config) (*telemetry, error) {
	meter := c.meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
	client, clientErr := rpcconv.NewClientCallDuration(meter)
	server, serverErr := rpcconv.NewServerCallDuration(meter)
	background, backgroundErr := meter.Int64Counter("rpcgen.background.calls", metric.WithUnit("{call}"),
		metric.WithDescription("Finished heartbeats, long polls and other calls that have no span and no duration."))
	gauges, gaugesErr := newGauges(meter)
	return &telemetry{
		config:         c,
		tracer:         c.traces.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		clientDuration: client.Inst(), serverDuration: server.Inst(), backgroundCalls: background, gauges: gauges,
		unknown: newMethod(otherMethod, true, false), unknownBackground: newMethod(otherMethod, true, true),
	}, errors.Join(clientErr, serverErr, backgroundErr, gaugesErr)
}

func (t *telemetry) methodOf(o *engine.Observation) *method {
	if o.Method == nil {
		if t.isBackground(o.Requested()) {
			return t.unknownBackground
		}
		return t.unknown
	}
	known, name := &t.called, o.Method.FullName()
	if o.Incoming {
		known = &t.served
	}
	found, ok := known.Load(name)
	if !ok {
		found, _ = known.LoadOrStore(name, newMethod(name, o.Incoming, t.isBackground(o.Method.Service.Name, o.Method.Name)))
	}
	m, _ := found.(*method)
	return m
}

func (t *telemetry) isBackground(service, method string) bool {
	return slices.Contains(t.background, service) || slices.Contains(t.background, service+"/"+method)
}

// Attach implements engine.Telemetry.
func (t *telemetry) Attach(n *engine.Node) (detach func()) { return t.gauges.follow(n) }

// Begin implements engine.Telemetry.
func (t *telemetry) Begin(o *engine.Observation) {
	m := t.methodOf(o)
	if o.State = m; m.background {
		return
	}
	// A proxy passes on its caller's trace as the metadata of an outgoing call.
	if o.HasMetadata() && (o.Incoming || !trace.SpanContextFromContext(o.Context).IsValid()) {
		o.Context = t.propagator.Extract(o.Context, o)
	}
	options := m.start
	// The span covers the wait for the loop. Saying so takes allocations, which
	// are wasted on a trace that its caller has not sampled.
	if parent := trace.SpanContextFromContext(o.Context); o.Incoming && (parent.IsSampled() || !parent.IsValid()) {
		options = append(slices.Clip(options), trace.WithTimestamp(o.Began))
	}
	o.Context, _ = t.tracer.Start(o.Context, m.spanName, options...)
	if !o.Incoming {
		t.propagator.Inject(o.Context, o)
	}
}

// Attempted implements engine.Telemetry.
func (t *telemetry) Attempted(o *engine.Observation, member *engine.Peer, err error) {
	span := trace.SpanFromContext(o.Context)
	if m, ok := o.State.(*method); !ok || m.background || !span.IsRecording() {
		return
	}
	name, attributes := "rpcgen.attempt", appendPeer(nil, member)
	if err != nil {
		name = "rpcgen.attempt.failed"
		attributes = append(attributes, semconv.RPCStatusCode(codeNames[codeOf(err)]), notExecutedKey.Bool(status.NotExecuted(err)))
	}
	span.AddEvent(name, trace.WithAttributes(attributes...))
}

// End implements engine.Telemetry.
func (t *telemetry) End(o *engine.Observation, err error) {
	m, ok := o.State.(*method)
	if !ok {
		return
	}
	outcome := m.outcome(codeOf(err), o.Refused)
	if m.background {
		t.backgroundCalls.Add(o.Context, 1, outcome.add...)
		return
	}
	duration := t.clientDuration
	if o.Incoming {
		duration = t.serverDuration
	}
	duration.Record(o.Context, o.Ended.Sub(o.Began).Seconds(), outcome.record...)
	span := trace.SpanFromContext(o.Context)
	if !span.IsRecording() {
		span.End()
		return
	}
	span.SetAttributes(describe(o, outcome, err)...)
	if outcome.failed {
		span.SetStatus(codes.Error, shorten(err.Error()))
	}
	span.End(trace.WithTimestamp(o.Ended))
}

// describe returns what a span has in addition to the attributes that it started with.
func describe(o *engine.Observation, outcome *outcome, err error) []attribute.KeyValue {
	attributes := append(make([]attribute.KeyValue, 0, len(outcome.attributes)+2), outcome.attributes...)
	if o.Peer != nil {
		attributes = appendPeer(attributes, o.Peer)
	}
	if o.Method == nil {
		service, method := o.Requested()
		attributes = append(attributes, semconv.RPCMethodOriginal(shorten(service+"/"+method)))
	}
	if !o.Incoming && err != nil {
		attributes = append(attributes, notExecutedKey.Bool(status.NotExecuted(err)))
	}
	return attributes
}
