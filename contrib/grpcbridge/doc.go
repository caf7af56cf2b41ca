// Package grpcbridge connects a node to gRPC, in both directions.
//
// [Mount] puts chosen services of a node on a gRPC server. [NewHandler] serves them over
// HTTP, to clients of Connect, gRPC-Web and gRPC. In the other direction, stubs call
// gRPC servers at grpc:// addresses.
//
// Codes, error text, deadlines, cancellation, metadata and streams carry over.
// docs/grpc.md is the guide. The sections below give the exact rules.
//
// # Clients
//
// A certificate gives an identity only if TLS has verified its chain. If a callback of
// your own does that, as with SPIFFE, pass the name to [WithIdentity]. A service whose
// rpc.Allow has gRPC is open to all: a certificate that it does not name counts as none.
// With [Identity], Mount and NewHandler fail if a service's rpc.Allow lacks that name.
//
// Each connection, and each identity on it, is a caller with the limits of a peer. So
// one that stalls its streams uses up only its own share. Connections are told apart by
// their addresses, and those over a Unix socket count as one. Clients are not among the
// node's Callers, and rpc.Limits.Connections does not count them, so limit those in the
// server. A client's rpc.Caller ends after a minute or two without calls, or sooner when
// there are over a thousand clients. The metadata grpc-client-addr has its address.
//
// Middleware can add request metadata with rpc.WithMetadata on the request's context.
// Its value comes after any that the client sent for the key, so Get returns it. Set it
// on every request, or a client can supply its own.
//
// # Mounted services
//
// The server's interceptors see each message of a .proto service as its generated type,
// which costs one more decoding and encoding. Any other message is a proto.Message that
// is decoded only if somebody looks at its fields. The server's codec must take those.
//
// The server's reflection looks in protobuf's global registry, so Mount adds the services
// there, unless the node has rpc.NoReflection. Messages that grpc-go holds are bounded by
// the server's own limits, and do not count against rpc.Limits.Memory.
//
// # The HTTP handler
//
// A message over 4 KiB counts against rpc.Limits.Memory while its client is sending it
// or has not read it. Past the client's share, the call fails with ResourceExhausted.
//
// A connection that has reached rpc.MaxConnectionAge is closed gracefully at its next
// call. GET needs the service's own .proto file to be linked, which it is if it shares a
// Go package with one of the service's messages.
//
// [MaxRequestSize] applies both before and after decompression, and reading stops at
// that size. A gRPC client gets compressed responses only if it compresses its request.
// Clients of gRPC-Web and Connect get gzip from 1 KiB up if they accept it. The base64
// form of gRPC-Web is supported too.
//
// # Errors, metadata and JSON
//
// A panic's text stays in the log. An error's text is cut at 6 KiB. The HTTP handler cuts
// it at 1 KiB if there are details, and leaves out details past 3 KiB with a note.
// As a detail, a marked error type is its message in the .rpc.proto,
// which reflection does not describe. A marked variable is a google.rpc.ErrorInfo, with
// its name as the reason and its package as the domain.
//
// The headers of HTTP and of the protocols, such as content-type and grpc-*, are left
// out of request metadata. A stream sends its headers as soon as the handler calls
// rpc.SendResponseMetadata. Response metadata that gRPC cannot carry, such as a line
// break under a key without -bin, fails the call with Internal.
//
// For a method with parameters beside a request stream, the header rpcgen-request-bin
// holds the message that the .rpc.proto names after "request=", or rpcgen-request holds
// its JSON. Without either, the parameters are zero.
//
// JSON is protobuf's JSON for the .rpc.proto. A 64-bit number is a string, a time.Time
// is an object with "seconds", and a protobuf message inside a Go type is its bytes in
// base64. Fields and names of enum values that the schema lacks are skipped. A Go string
// that is not UTF-8 can travel only in binary.
//
// # The HTTP handler's reflection and health
//
// Both know only the listed services, and interceptors do not see their calls.
// Reflection describes only the messages that those services use, without comments, and
// rpc.NoReflection turns it off. If two Go packages of one name both have a message
// Item, reflection calls the later one in the list Item_2, which changes nothing on the
// wire.
//
// grpc.health.v1.Health answers SERVING until the node begins to shut down. For one
// service, it also stops doing so when all the service's methods are withdrawn. A
// health service of your own in the list replaces the handler's.
//
// # Calling gRPC servers
//
// Connections use no HTTP proxy, unless [DialOptions] has a dialer that does.
// rpc.ResponseMetadata has both headers and trailers, and has a stream's headers before
// its first item. A call whose metadata gRPC cannot carry fails with InvalidArgument,
// and is not executed. grpc-go replaces the metadata user-agent with its own, which
// grpc.WithUserAgent sets. A one-way call is acknowledged when the server has answered.
//
// A request is sent again only if it was never written, or once if GOAWAY or
// REFUSED_STREAM says that it was not processed. rpc.NotExecuted is true when no attempt
// is left that the server may have started, as when there is no connection. It is false
// for every status that the server sends, even Unimplemented, because a handler can
// return any code. It is also false for a request that is turned away a second time, or
// after more than 256 KiB of it were sent, because grpc-go does not report those. After
// GOAWAY, running calls finish and new calls take a new connection.
//
// An interceptor in [DialOptions] must send the call on the connection that it is given,
// or rpc.NotExecuted cannot know of it. Once one has sent a request under a context that
// is not derived from the call's, no error from that connection counts as not executed.
//
// In a quorum, servers are told apart by IP address and port, so those behind one proxy
// count as one. One server at two IP addresses counts twice, as does a node that is
// named both directly and through its gRPC handler. A restart does not change a
// server's rpc.Member. A peer's identity is the name that its certificate has proved,
// and is empty if [DialOptions] has transport credentials.
//
// The bridge sends no pings. TCP's keep-alive fails the calls to a host that is gone
// with Unavailable after 7 to 10 s, which rpc.Timing changes. While a request is
// unacknowledged, that bound holds only on Linux, and elsewhere the system's own limit
// applies. So does that limit while the server has stopped reading. A server that is busy or
// frozen is never cut off, and neither is a proxy whose server is gone: use deadlines,
// or grpc.WithKeepaliveParams where the server allows pings.
//
// rpc.Limits.Message and Metadata apply. A response counts against rpc.Limits.Memory
// only once it has arrived whole, and grpc-go holds 1 MiB more for each unread stream.
// Calls wait beyond the server's limit on streams, and beyond 4,096 unary calls or
// 64 MiB of requests to one method of one peer.
//
// In a simulation, register a stand-in for the server on a simulated node.
package grpcbridge
