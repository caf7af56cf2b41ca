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

	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/status"
)

const scope = "github.com/rpcgen/rpcgen/contrib/otelrpc"

// telemetry turns one node's calls into spans and measurements. It implements observe.Observer.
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

func (t *telemetry) methodOf(o *observe.Call) *method {
	if o.Method == nil {
		if t.isBackground(o.Requested.Service, o.Requested.Method) {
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

func (*telemetry) Abandoned(*observe.Call)    {}
func (*telemetry) PeerGone(observe.PeerState) {}

func (t *telemetry) Begin(o *observe.Call) {
	m := t.methodOf(o)
	if m.background {
		return
	}
	if o.Attempt {
		addAttempt(o, nil)
		return
	}
	// A proxy passes on its caller's trace as the metadata of an outgoing call.
	if len(o.Metadata) > 0 && (o.Incoming || !trace.SpanContextFromContext(o.Context).IsValid()) {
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

// addAttempt notes in the call's span that an attempt begins, or with an error, that it has failed.
func addAttempt(o *observe.Call, err error) {
	span := trace.SpanFromContext(o.Context)
	if !span.IsRecording() {
		return
	}
	name, attributes := "rpcgen.attempt", appendPeer(nil, o.Peer)
	if err != nil {
		name = "rpcgen.attempt.failed"
		attributes = append(attributes, semconv.RPCStatusCode(codeNames[codeOf(err)]), notExecutedKey.Bool(status.NotExecuted(err)))
	}
	span.AddEvent(name, trace.WithAttributes(attributes...))
}

func (t *telemetry) End(o *observe.Call, err error) {
	m := t.methodOf(o)
	if o.Attempt {
		if err != nil && !m.background {
			addAttempt(o, err)
		}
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
	duration.Record(o.Context, o.Took.Seconds(), outcome.record...)
	span := trace.SpanFromContext(o.Context)
	if !span.IsRecording() {
		span.End()
		return
	}
	span.SetAttributes(describe(o, outcome, err)...)
	if outcome.failed {
		span.SetStatus(codes.Error, shorten(err.Error()))
	}
	span.End(trace.WithTimestamp(o.Began.Add(o.Took)))
}

// describe returns what a span has in addition to the attributes that it started with.
func describe(o *observe.Call, outcome *outcome, err error) []attribute.KeyValue {
	attributes := append(make([]attribute.KeyValue, 0, len(outcome.attributes)+2), outcome.attributes...)
	if o.Peer.Addr != "" {
		attributes = appendPeer(attributes, o.Peer)
	}
	if o.Method == nil {
		attributes = append(attributes, semconv.RPCMethodOriginal(shorten(o.Requested.Service+"/"+o.Requested.Method)))
	}
	if !o.Incoming && err != nil {
		attributes = append(attributes, notExecutedKey.Bool(status.NotExecuted(err)))
	}
	return attributes
}
