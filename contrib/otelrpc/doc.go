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
// docs/observability.md is the guide.
//
// The defaults are the global providers, and W3C trace context and baggage as the
// [Propagator]. A no-op provider turns one signal off.
//
// # Spans
//
// A server span begins when the request arrives, so it includes the wait for the loop.
// A client span ends when the reply arrives, before a callback runs or anybody awaits
// it. A callback that uses a handler's context continues the handler's trace.
//
//   - A broadcast has a pair of spans for each member, under the caller's span.
//   - For a one-way call, the client span ends at the acknowledgement, and the server
//     span when the handler returns.
//   - A stream has one pair of spans. Leaving the range early gives the code CANCELLED.
//   - A call to a group has one client span. It has an event rpcgen.attempt for each
//     try or hedge, and rpcgen.attempt.failed for each that fails or is outrun. Each
//     try that arrives has a server span under it.
//   - A call that the server refuses has a server span with rpcgen.refused. The causes
//     are overload, a deadline that passed in the queue, an unknown or withdrawn
//     method, an identity that is not allowed, and an incompatible schema.
//   - A call through the gRPC bridge has the usual pair. traceparent, tracestate and
//     baggage cross as headers, in both directions.
//
// # Attributes
//
// Spans and metrics have these attributes. A peer cannot add to their sets of values.
//
//   - rpc.system.name is "rpcgen", even for bridged calls.
//   - rpc.method is a name such as kv.Store/Get, or _OTHER if the node has no such
//     method.
//   - rpc.status_code is gRPC's name for the code, such as OK or NOT_FOUND, and UNKNOWN
//     for a code that gRPC lacks.
//   - error.type repeats the code if it counts as an error. For a client, every code
//     but OK does. For a server, the errors are UNKNOWN, DEADLINE_EXCEEDED,
//     UNIMPLEMENTED, INTERNAL, UNAVAILABLE, DATA_LOSS, and any refusal other than the
//     caller's cancellation.
//   - rpcgen.refused is true on the server if the call ended before its turn to run.
//
// Only spans have these:
//
//   - rpcgen.not_executed, on a failed client span, is what rpc.NotExecuted says.
//   - server.address and server.port, on a client span, name the peer, or the member
//     that settled a call to a group.
//   - network.peer.address and network.peer.port name the other end of the connection,
//     on server spans and on calls to rpc.Caller.
//   - rpc.method_original, on a server span, is the first 256 bytes of the method name
//     that _OTHER stands for.
//
// # Metrics
//
// The two durations follow version 1.45 of OpenTelemetry's RPC conventions, and count
// every call, sampled or not. Loops and queues are read when metrics are collected,
// even while a loop is stalled, and have the node's address as the attribute
// rpcgen.node. The attribute rpcgen.loop is "node" for the node's own loop, and
// otherwise the name of the first service on the loop.
//
//   - rpc.client.call.duration is the seconds from the stub to the outcome, over all
//     attempts.
//   - rpc.server.call.duration is the seconds from the request's arrival to the
//     handler's return or the refusal.
//   - rpcgen.background.calls counts finished [Background] calls by method, code and
//     rpcgen.direction. The library makes such calls for membership, locks, gossip,
//     actors' messages, publish/subscribe and reflection, and some of them wait for
//     hours.
//   - rpcgen.loop.lag is the seconds that a new task waits for its turn, sampled four
//     times a second.
//   - rpcgen.loop.lag.max is the longest lag of the last one or two minutes.
//   - rpcgen.loop.stalls counts the times that one fiber held the loop for half a
//     second.
//   - rpcgen.loop.fibers counts fibers by rpcgen.state, which is ready or parked.
//   - rpcgen.calls counts calls by rpcgen.state. Incoming calls are waiting or running,
//     and outgoing calls are queued or sent.
//   - rpcgen.connections counts open connections.
//   - rpcgen.unsent is the bytes that wait to be written.
//   - rpcgen.memory is the bytes counted against rpc.Limits.Memory.
//
// # Limits
//
//   - Actors' messages and published events travel in batches, and carry no trace. To
//     continue one, put the trace context in a field.
//   - A reply that the caller cannot decode fails the call after its span has ended as
//     OK.
//   - In a simulation no trace context is sent, because its random IDs would keep runs
//     from repeating.
//   - The trace context takes 70 bytes of metadata or more. It is left out where it
//     would go over the sender's limit.
package otelrpc
