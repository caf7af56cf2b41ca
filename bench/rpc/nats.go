package main

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/bench/internal/broker"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const natsSubject = "echo"

// serveNATS spares NATS its second network hop: the responder reaches the broker through memory.
func serveNATS(j rig.Job) string {
	server := broker.Start(j)
	responder := rig.Must(nats.Connect("", nats.InProcessServer(server)))
	rig.Must(responder.Subscribe(natsSubject, func(m *nats.Msg) { rig.Check(m.Respond(m.Data)) }))
	rig.Check(responder.Flush())
	return server.Addr().String()
}

func dialNATS(j rig.Job) rig.EchoFunc {
	conn := rig.Must(nats.Connect(j.Addr, nats.Secure(j.TLS()), nats.NoReconnect()))
	return func(ctx context.Context, request []byte) ([]byte, error) {
		reply, err := conn.RequestWithContext(ctx, natsSubject, request)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	}
}
