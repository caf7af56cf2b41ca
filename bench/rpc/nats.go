package main

import (
	"context"
	"log"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const natsSubject = "echo"

// serveNATS spares NATS its second network hop: the responder reaches the broker through memory.
func serveNATS(j rig.Job) string {
	broker := rig.Must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, TLSConfig: j.TLS(), TLSTimeout: 10,
		MaxPayload: int32(max(j.Load.Bytes, server.MAX_PAYLOAD_SIZE)), NoSigs: true, NoLog: true,
	}))
	broker.Start()
	if !broker.ReadyForConnections(10 * time.Second) {
		log.Fatal("the NATS broker is not taking connections")
	}
	responder := rig.Must(nats.Connect("", nats.InProcessServer(broker)))
	rig.Must(responder.Subscribe(natsSubject, func(m *nats.Msg) { rig.Check(m.Respond(m.Data)) }))
	rig.Check(responder.Flush())
	return broker.Addr().String()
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
