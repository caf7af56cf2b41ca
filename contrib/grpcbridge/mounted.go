package grpcbridge

import (
	"context"
	"crypto/tls"
	"net"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	grpcmetadata "google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/lazy"
	"github.com/rpcgen/rpcgen/contrib/internal/grpcconv"
	"github.com/rpcgen/rpcgen/internal/engine"
)

// A grpcMethod is a method of the node on a server of grpc-go.
type grpcMethod struct {
	*bridged
	service       *engine.Export
	path          string
	input, output messageType
	stopping      bool // the node's Shutdown stops the server
}

func newGRPCMethod(b *bridged, service *engine.Export, stopping bool) *grpcMethod {
	return &grpcMethod{
		bridged: b, service: service, path: "/" + b.method.FullName(), stopping: stopping,
		input: typeOf(b.descriptor.Input(), service.Desc()), output: typeOf(b.descriptor.Output(), service.Desc()),
	}
}

// A mountedCall implements incoming for grpc-go.
type mountedCall struct {
	method      *grpcMethod
	ctx         context.Context
	stream      grpc.ServerStream // nil for a unary call
	intercepted bool              // an interceptor is shown the messages
	item        *lazy.Message     // takes in each of the request stream, unless that is intercepted
}

func (m *grpcMethod) serveUnary(service any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // grpc-go sets the order
	request := m.input.empty(intercept != nil)
	if err := decode(request); err != nil {
		return nil, err
	}
	if intercept == nil {
		return m.respond(&mountedCall{method: m, ctx: ctx}, request)
	}
	return intercept(ctx, request, &grpc.UnaryServerInfo{Server: service, FullMethod: m.path}, func(ctx context.Context, request any) (any, error) {
		return m.respond(&mountedCall{method: m, ctx: ctx, intercepted: true}, request)
	})
}

func (m *grpcMethod) serveStream(_ any, stream grpc.ServerStream) error {
	// An interceptor sees a stream's messages only by wrapping it.
	c := &mountedCall{method: m, ctx: stream.Context(), stream: stream, intercepted: reflect.TypeOf(stream).String() != "*grpc.serverStream"}
	var request any
	if !m.descriptor.IsStreamingClient() {
		request = m.input.empty(c.intercepted)
		if err := stream.RecvMsg(request); err != nil {
			return err
		}
	}
	response, err := m.respond(c, request)
	if response == nil {
		return err
	}
	return stream.SendMsg(response)
}

// respond takes and returns nil in place of a stream. Its error is a status.
func (m *grpcMethod) respond(c *mountedCall, request any) (response any, err error) {
	encoded, err := encodeRequest(request)
	if err == nil {
		encoded, err = m.call(c, encoded)
	}
	if err == nil && !m.descriptor.IsStreamingServer() {
		response, err = m.output.response(encoded, c.intercepted)
	}
	if err != nil {
		return nil, toStatus(err)
	}
	return response, nil
}

func (m *grpcMethod) call(c *mountedCall, request []byte) (_ []byte, err error) {
	var (
		key   clientKey
		state *tls.ConnectionState
	)
	if p, ok := peer.FromContext(c.ctx); ok {
		if tcp, isTCP := p.Addr.(*net.TCPAddr); isTCP {
			key.tcp = tcp.AddrPort()
		} else if p.Addr != nil {
			key.addr = p.Addr.String()
		}
		if info, secure := p.AuthInfo.(credentials.TLSInfo); secure {
			state = &info.State
		}
	}
	if key.identity, err = m.identify(c.ctx, m.service, state); err != nil {
		return nil, err
	}
	from := m.clients.enter(key)
	defer m.clients.leave(from)
	return m.serve(c.ctx, from, c, request, m.stopping)
}

func (c *mountedCall) readMetadata(pairs *pairList) error {
	for key, values := range grpcconv.IncomingMetadata(c.ctx) {
		if strings.HasPrefix(key, ":") || reserved(strings.ToLower(key)) {
			continue
		}
		for _, value := range values {
			pairs.add(key, value)
		}
	}
	return nil
}

func (c *mountedCall) parameterHeaders() (binary, text []string, err error) {
	md := grpcconv.IncomingMetadata(c.ctx)
	return md[parametersKey], md[parametersJSONKey], nil
}

func (c *mountedCall) receive() ([]byte, error) {
	item := c.emptyItem()
	if err := c.stream.RecvMsg(item); err != nil {
		return nil, err
	}
	return encodeRequest(item)
}

func (c *mountedCall) emptyItem() proto.Message {
	if c.intercepted {
		return c.method.input.empty(true)
	}
	if c.item == nil {
		c.item = lazy.Reusable(c.method.input.MessageType)
	}
	c.item.Reset()
	return c.item
}

// stopReceiving cannot wait: only the return of the server's handler ends a RecvMsg.
func (*mountedCall) stopReceiving(<-chan struct{}) {}

func (c *mountedCall) send(item []byte, _ bool) error {
	if c.intercepted {
		item = slices.Clone(item) // an interceptor may keep the message, while a stats handler must copy it
	}
	message, err := c.method.output.response(item, c.intercepted)
	if err != nil {
		return err
	}
	return c.stream.SendMsg(message)
}

// setHeader ignores grpc-go's error if the client has gone. It is also how grpc-go
// says that an interceptor or the handler has sent the header already.
func (c *mountedCall) setHeader(header map[string][]string, sendNow bool) error {
	md, lost := toMD(header)
	var err error
	switch {
	case sendNow:
		err = c.stream.SendHeader(md)
	case len(md) > 0:
		err = grpc.SetHeader(c.ctx, md)
	}
	if lost == nil && len(md) > 0 && c.ctx.Err() == nil {
		return err
	}
	return lost
}

func (c *mountedCall) setTrailer(trailer map[string][]string) error {
	md, lost := toMD(trailer)
	if c.stream != nil {
		c.stream.SetTrailer(md)
	} else {
		_ = grpc.SetTrailer(c.ctx, md) // fails only if the client has gone
	}
	return lost
}

func toMD(pairs map[string][]string) (grpcmetadata.MD, error) {
	md := make(grpcmetadata.MD, len(pairs))
	return md, eachSendable(pairs, func(key, value string) { md[key] = append(md[key], value) })
}
