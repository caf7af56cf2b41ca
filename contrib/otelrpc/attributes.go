package otelrpc

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/rpcgen/rpcgen/internal/dial"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/status"
)

const (
	system      = "rpcgen"
	otherMethod = "_OTHER"
	// maxText bounds what a peer can put in a span.
	maxText = 256

	refusedKey     = attribute.Key("rpcgen.refused")
	notExecutedKey = attribute.Key("rpcgen.not_executed")
	directionKey   = attribute.Key("rpcgen.direction")
)

// codeNames are spelt as gRPC's instrumentation spells them, so that one dashboard serves both.
var codeNames = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
	"PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
	"UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

// serverFaults are the codes that make a handler's span an error. The rest are its caller's doing.
var serverFaults = []status.Code{status.Unknown, status.DeadlineExceeded, status.Unimplemented, status.Internal, status.Unavailable, status.DataLoss}

// codeOf keeps a peer's made-up codes from becoming new series.
func codeOf(err error) status.Code {
	if code := status.CodeOf(err); code < status.Code(len(codeNames)) {
		return code
	}
	return status.Unknown
}

// A method holds what is the same for all of a method's calls in one direction.
type method struct {
	incoming, background bool
	spanName             string
	attributes           []attribute.KeyValue
	start                []trace.SpanStartOption
	handled, refused     [len(codeNames)]atomic.Pointer[outcome]
}

// An outcome holds what is the same for those that end alike.
type outcome struct {
	failed     bool
	attributes []attribute.KeyValue
	record     []metric.RecordOption
	add        []metric.AddOption
}

func newMethod(name string, incoming, background bool) *method {
	m := &method{incoming: incoming, background: background, spanName: name}
	m.attributes = []attribute.KeyValue{semconv.RPCSystemNameKey.String(system), semconv.RPCMethod(name)}
	if name == otherMethod {
		m.spanName = system
	}
	kind := trace.SpanKindClient
	if incoming {
		kind = trace.SpanKindServer
	}
	m.start = []trace.SpanStartOption{trace.WithSpanKind(kind), trace.WithAttributes(m.attributes...)}
	return m
}

func (m *method) outcome(code status.Code, refused bool) *outcome {
	slot := &m.handled[code]
	if refused {
		slot = &m.refused[code]
	}
	if o := slot.Load(); o != nil {
		return o
	}
	o := &outcome{failed: code != status.OK, attributes: []attribute.KeyValue{semconv.RPCStatusCode(codeNames[code])}}
	if refused {
		o.failed = code != status.Canceled
		o.attributes = append(o.attributes, refusedKey.Bool(true))
	} else if m.incoming {
		o.failed = slices.Contains(serverFaults, code)
	}
	if o.failed {
		o.attributes = append(o.attributes, semconv.ErrorTypeKey.String(codeNames[code]))
	}
	all := slices.Concat(m.attributes, o.attributes)
	if m.background {
		all = append(all, direction(m.incoming))
	}
	set := metric.WithAttributeSet(attribute.NewSet(all...))
	o.record, o.add = []metric.RecordOption{set}, []metric.AddOption{set}
	slot.Store(o)
	return o
}

func direction(incoming bool) attribute.KeyValue {
	if incoming {
		return directionKey.String("incoming")
	}
	return directionKey.String("outgoing")
}

// appendPeer is for spans alone: in a metric, each address would be a new series.
func appendPeer(attributes []attribute.KeyValue, p observe.Peer) []attribute.KeyValue {
	addressKey, portKey := semconv.ServerAddressKey, semconv.ServerPortKey
	if p.Bound {
		addressKey, portKey = semconv.NetworkPeerAddressKey, semconv.NetworkPeerPortKey
	}
	a, _ := dial.ParseAddress(p.Addr) // what it could read will do
	if host, digits, err := net.SplitHostPort(a.HostPort); err == nil {
		if port, err := strconv.Atoi(digits); err == nil {
			return append(attributes, addressKey.String(shorten(host)), portKey.Int(port))
		}
	}
	return append(attributes, addressKey.String(shorten(a.HostPort)))
}

// shorten also repairs the text: one string that is not UTF-8 makes an exporter drop its whole batch.
func shorten(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
