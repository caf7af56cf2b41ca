package grpcbridge

import (
	"context"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// uploadWindow is as much as the node lets a stream's sender get ahead of its handler.
const uploadWindow = 256 << 10

// NewServer returns an HTTP server for handler, which is the result of [NewHandler] or leads to it. Set its Addr
// and TLSConfig, and start it. It speaks HTTP/1.1 and HTTP/2, with or without TLS, and its limits follow the node's.
//
// The node's Shutdown also shuts the server down, so that clients move to another without a failed call.
// A ConnContext of your own must call the one that it replaces.
func NewServer(node *rpc.Node, handler http.Handler) *http.Server {
	n := (*engine.Node)(node)
	limits := n.Limits()
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, Protocols: new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			// The node refuses a stream too many, where HTTP/2 would hold up all the connection's calls.
			MaxConcurrentStreams: min(max(limits.ConnectionHandlers, limits.ConnectionStreams), math.MaxInt32-1) + 1,
			// A stream fills its window only after it has as much counted in the node. So
			// stalled uploads are refused for memory before they use up their connection's window.
			MaxReceiveBufferPerStream:     uploadWindow,
			MaxReceiveBufferPerConnection: min(max(limits.Memory, 4*uploadWindow), 1<<30),
		},
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			age := new(connectionAge)
			age.start(n)
			return context.WithValue(ctx, ownConnection{n}, age)
		},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	n.AddShutdownHook(&serverDrain{stop: func(ctx context.Context) {
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // its error would be Shutdown's again
		}
	}})
	return server
}

// ownConnection is the key of a connection's age, if its server stops with that node.
type ownConnection struct{ node *engine.Node }
