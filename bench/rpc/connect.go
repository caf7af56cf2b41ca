package main

import (
	"context"
	"net"
	"net/http"

	"connectrpc.com/connect"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func serveConnect(j rig.Job) string {
	return serveHTTP(j, connect.NewUnaryHandlerSimple(echo.UnaryPath, func(_ context.Context, p *echo.Payload) (*echo.Payload, error) { return p, nil }))
}

func serveHTTP(j rig.Job, handler http.Handler) string {
	server := http.Server{
		Handler:   handler,
		TLSConfig: j.TLS(),
		// Past this limit, the client would open more connections.
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 2*j.Load.InFlight + 100},
	}
	listener := rig.Must(net.Listen("tcp", rig.AnyLocalPort))
	go func() { rig.Check(server.ServeTLS(listener, "", "")) }()
	return listener.Addr().String()
}

func dialConnect(j rig.Job) rig.EchoFunc     { return callConnect(j, connect.WithClientOptions()) }
func dialConnectGRPC(j rig.Job) rig.EchoFunc { return callConnect(j, connect.WithGRPC()) }

// callConnect turns compression off, as it is for the others.
func callConnect(j rig.Job, protocol connect.ClientOption) rig.EchoFunc {
	transport := &http.Transport{TLSClientConfig: j.TLS(), ForceAttemptHTTP2: true, DisableCompression: true}
	client := connect.NewClient[echo.Payload, echo.Payload](&http.Client{Transport: transport}, "https://"+j.Addr+echo.UnaryPath,
		protocol, connect.WithAcceptCompression("gzip", nil, nil))
	return func(ctx context.Context, request []byte) ([]byte, error) {
		reply, err := client.CallUnary(ctx, connect.NewRequest(&echo.Payload{Value: request}))
		if err != nil {
			return nil, err
		}
		return reply.Msg.Value, nil
	}
}
