package grpcgo

import (
	"context"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Conn takes the place of a [grpc.ClientConn]. It is safe for concurrent use.
type Conn struct {
	route *engine.Route
	// name is the peer's address, or groupName.
	name     string
	settings dialSettings
	// client applies the default call options and runs the interceptors, the last of which make the calls.
	client func() *grpc.ClientConn
	// bare says that there are no options, and so no need for client.
	bare        bool
	connections connections
	calls       openCalls
}

var _ grpc.ClientConnInterface = (*Conn)(nil)

// groupName stands for the address of a call that has yet to be given to a member.
const groupName = "group"

// NewConn returns what generated NewClient functions take, to call target: a
// peer, a group, or the result of [rpc.With]. It makes no connection.
//
// It honours grpc-go's options for interceptors, stats handlers, per-RPC credentials, default
// call options, compression, the user agent and the authority. It panics on one that it cannot
// honour, and says what to use instead. Such a call option fails its call with codes.Internal.
func NewConn(target rpc.Target, options ...grpc.DialOption) *Conn {
	mustAccept("NewConn", checkGRPC())
	c := &Conn{route: opaque.Open(target), name: groupName, bare: len(options) == 0}
	if p := c.route.Peer(); p != nil {
		c.name, _, _ = strings.Cut(p.Addr(), "#")
	}
	options = append(slices.Clone(options), grpc.WithChainUnaryInterceptor(c.lastUnaryInterceptor), grpc.WithChainStreamInterceptor(c.lastStreamInterceptor))
	c.client = sync.OnceValue(func() *grpc.ClientConn {
		cc, err := closedClient(c.name, options...)
		mustAccept("NewConn", err)
		return cc
	})
	if !c.bare {
		var err error
		c.settings, err = readDialOptions(c.route.Node(), c.client())
		mustAccept("NewConn", err)
	}
	if c.settings.compress {
		c.route = opaque.Open(rpc.With(target, rpc.Compress()))
	}
	c.connections.stats, c.connections.client = c.settings.stats, true
	return c
}

// lastUnaryInterceptor makes the call, unless an earlier one has passed it to another connection.
func (c *Conn) lastUnaryInterceptor(ctx context.Context, path string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if cc != c.client() {
		return invoke(ctx, path, request, reply, cc, options...)
	}
	return c.invoke(ctx, path, request, reply, options)
}

func (c *Conn) lastStreamInterceptor(ctx context.Context, sd *grpc.StreamDesc, cc *grpc.ClientConn, path string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if cc != c.client() {
		return open(ctx, sd, cc, path, options...)
	}
	return c.newStream(ctx, sd, path, options)
}

// Invoke implements [grpc.ClientConnInterface].
func (c *Conn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if c.bare {
		return c.invoke(ctx, method, request, reply, options)
	}
	return c.client().Invoke(ctx, method, request, reply, options...)
}

// NewStream implements [grpc.ClientConnInterface].
func (c *Conn) NewStream(ctx context.Context, sd *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if c.bare {
		return c.newStream(ctx, sd, method, options)
	}
	return c.client().NewStream(ctx, sd, method, options...)
}

// ClientConn is for code from older generators, such as gogo/protobuf, whose NewClient functions
// take a [*grpc.ClientConn]. Calls on the result are calls on c, and interceptors are given it too.
// It has no connection of its own, so its state is always Shutdown, and closing it does nothing.
func (c *Conn) ClientConn() *grpc.ClientConn { return c.client() }

// Close fails c's calls, and all later ones, with codes.Canceled. The connections
// are the node's, and stay open. A Conn needs no Close if its node is closed.
func (c *Conn) Close() error {
	if !c.calls.close() {
		return errClosing
	}
	c.connections.forget()
	return nil
}
