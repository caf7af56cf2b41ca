package main

import (
	"context"
	"net"
	"net/http"

	"connectrpc.com/connect"
)

func serveConnect(j job) string {
	server := http.Server{
		Handler:   connect.NewUnaryHandlerSimple(unaryPath, func(_ context.Context, p *payload) (*payload, error) { return p, nil }),
		TLSConfig: j.tls(),
		// Past this limit, the client would open more connections.
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 2*j.Load.InFlight + 100},
	}
	listener := must(net.Listen("tcp", anyLocalPort))
	go func() { check(server.ServeTLS(listener, "", "")) }()
	return listener.Addr().String()
}

// dialConnect turns compression off, as it is for the others.
func dialConnect(j job) echoFunc {
	transport := &http.Transport{TLSClientConfig: j.tls(), ForceAttemptHTTP2: true, DisableCompression: true}
	client := connect.NewClient[payload, payload](&http.Client{Transport: transport}, "https://"+j.Addr+unaryPath,
		connect.WithAcceptCompression("gzip", nil, nil))
	echo := func(ctx context.Context, request []byte) ([]byte, error) {
		reply, err := client.CallUnary(ctx, connect.NewRequest(&payload{Value: request}))
		if err != nil {
			return nil, err
		}
		return reply.Msg.Value, nil
	}
	// Callers that find no connection would each make one.
	must(echo(context.Background(), nil))
	return echo
}
