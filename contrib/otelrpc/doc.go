// Package otelrpc gives a node OpenTelemetry traces and metrics:
//
//	node, err := rpc.NewNode(key, otelrpc.Instrument())
//
// Each call has a client span and a server span, joined by W3C trace context in its
// metadata, and adds to rpc.client.call.duration and rpc.server.call.duration. A
// handler's context holds its span, so the calls that it makes continue the trace.
// [Follow] takes a trace into a new fiber. The node also reports its loops' lag and
// the depths of its queues.
//
// docs/observability.md lists the spans, metrics and attributes.
package otelrpc
