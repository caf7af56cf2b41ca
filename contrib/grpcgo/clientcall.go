package grpcgo

import (
	"cmp"
	"context"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/internal/engine"
	rpcmetadata "github.com/rpcgen/rpcgen/internal/metadata"
)

// A clientCall is what the caller's side of a unary call and of a stream have in common.
type clientCall struct {
	conn     *Conn
	method   *method // nil if its name is malformed
	settings callSettings
	format   format
	metadata outgoing
	open     openCall
	// ctx is the caller's, with the stats handlers' tags. Carrying also has the metadata, as the engine takes it.
	ctx, carrying context.Context
	began         time.Time // zero unless stats handlers have been told
	// link is the connection that the call will probably take. It is nil for a group, and if nothing has needed it.
	link *engine.Link
}

// begin does all that comes before the request. End must follow, even after an error.
func (c *clientCall) begin(ctx context.Context, path string, asked shape, options []grpc.CallOption) (err error) {
	conn, s := c.conn, &c.settings
	c.ctx = ctx
	if err := s.read(options); err != nil {
		return err
	}
	if conn.calls.closed.Load() {
		return errClosing
	}
	if c.method == nil {
		return status.Errorf(codes.Unimplemented, "malformed method name: %q", path)
	}
	c.format = format{node: conn.route.Node(), codec: s.codec, limits: s.limits}
	handlers := conn.settings.stats
	if handlers.any() {
		c.began = time.Now()
		c.ctx = handlers.tagCall(ctx, &stats.RPCTagInfo{FullMethodName: path, FailFast: !s.waitForReady})
		handlers.tell(c.ctx, &stats.Begin{Client: true, BeginTime: c.began, FailFast: !s.waitForReady, IsClientStream: asked.clientStreams, IsServerStream: asked.serverStreams})
	}
	c.metadata.read(c.ctx)
	if err := c.metadata.validate(); err != nil {
		return err
	}
	authenticates := s.credentials != nil || conn.settings.credentials != nil
	if c.open.stream != nil || s.waitForReady || authenticates || handlers.any() {
		if c.link, err = conn.connect(c.ctx, s.waitForReady); err != nil {
			return err
		}
	}
	var tokens outgoing
	if authenticates {
		if tokens.md, err = c.authenticate(); err != nil {
			return err
		}
	}
	c.carry(&tokens)
	if c.wantsMetadata() && c.open.stream == nil {
		c.carrying, _ = rpcmetadata.Collect(c.carrying) // or the bridge would not ask a gRPC server for it
	}
	if handlers.any() {
		md, _ := metadata.FromOutgoingContext(c.ctx)
		p := c.expectedPeer()
		handlers.tell(c.ctx, &stats.OutHeader{Client: true, FullMethod: path, RemoteAddr: p.Addr, LocalAddr: p.LocalAddr, Header: metadata.Join(md)})
	}
	return nil
}

// route has any compressor stand for rpcgen's own.
func (c *clientCall) route() *engine.Route {
	route, name := c.conn.route, c.settings.compressor
	if name == "" {
		return route
	}
	chosen := *route
	chosen.Compress = name != encoding.Identity
	return &chosen
}

func (c *clientCall) carry(tokens *outgoing) {
	authority, userAgent, subtype := cmp.Or(c.settings.authority, c.conn.settings.authority), c.conn.settings.userAgent, c.settings.subtype
	if c.carrying = c.ctx; tokens.isEmpty() && c.metadata.isEmpty() && authority == "" && userAgent == "" && subtype == "" {
		return
	}
	// The engine applies the limit.
	c.carrying, _ = rpcmetadata.WithAll(c.ctx, math.MaxInt, func(add func(key, value string)) error {
		for _, pairs := range [...]*outgoing{tokens, &c.metadata} {
			pairs.each(c.format.node.Host().Simulated(), func(key, value string) {
				if !isReserved(key) {
					add(key, value)
				}
			})
		}
		if authority != "" {
			add(authorityKey, authority)
		}
		if userAgent != "" {
			add(userAgentKey, userAgent)
		}
		if subtype != "" {
			add(contentTypeKey, contentTypeOf(subtype))
		}
		return nil
	})
}

// expectedPeer describes the other end before the call is made.
func (c *clientCall) expectedPeer() *peer.Peer {
	if c.link != nil {
		return c.conn.connections.of(c.link).peer
	}
	return &peer.Peer{Addr: namedAddr(c.conn.name), LocalAddr: addrOf(c.format.node.Addr())}
}

// wantsMetadata reports whether anybody would see a unary call's header and trailer.
func (c *clientCall) wantsMetadata() bool {
	return c.settings.headers != nil || c.settings.trailers != nil || c.conn.settings.stats.any()
}

// An outcome is all that came of a call, apart from its messages.
type outcome struct {
	link            *engine.Link // nil if the call was not sent
	header, trailer metadata.MD  // each nil unless it came
	err             error
}

// replyMetadata returns what a finished call's reply held. Begun says that the server has sent something ahead of that.
func (c *clientCall) replyMetadata(call *engine.Call, begun bool) (header, trailer metadata.MD) {
	if header, trailer = rpcmetadata.Split(call.ReplyMetadata()); header != nil || begun {
		header = withContentType(header, c.settings.subtype)
	}
	return header, trailer
}

func (c *clientCall) reportHeader(header metadata.MD) {
	if handlers := c.conn.settings.stats; header != nil && handlers.any() {
		handlers.tell(c.ctx, &stats.InHeader{Client: true, Header: header.Copy()})
	}
}

// end tells the stats handlers and the call's options.
func (c *clientCall) end(o *outcome) {
	s, handlers := &c.settings, c.conn.settings.stats
	if o.link != nil && (s.peers != nil || handlers.any()) {
		other := c.conn.connections.of(o.link).peer
		for _, p := range s.peers {
			*p = *other
		}
	}
	if !c.began.IsZero() {
		if code := status.Code(o.err); len(o.trailer) > 0 || o.link != nil && code != codes.Canceled && code != codes.DeadlineExceeded {
			handlers.tell(c.ctx, &stats.InTrailer{Client: true, Trailer: o.trailer.Copy()})
		}
		handlers.tell(c.ctx, &stats.End{Client: true, BeginTime: c.began, EndTime: time.Now(), Trailer: o.trailer.Copy(), Error: o.err})
	}
	if o.link != nil {
		for _, header := range s.headers {
			if *header = nil; o.header != nil {
				*header = o.header.Copy()
			}
		}
		for _, trailer := range s.trailers {
			*trailer = o.trailer.Copy()
		}
	}
	for _, f := range s.onFinish {
		f(o.err)
	}
}
