package main

import (
	"context"
	"log"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const natsSubject = "echo"

// serveNATS spares NATS its second network hop: the responder reaches the broker through memory.
func serveNATS(j job) string {
	broker := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, TLSConfig: j.tls(), TLSTimeout: 10,
		MaxPayload: int32(max(j.Load.Bytes, server.MAX_PAYLOAD_SIZE)), NoSigs: true, NoLog: true,
	}))
	broker.Start()
	if !broker.ReadyForConnections(10 * time.Second) {
		log.Fatal("the NATS broker is not taking connections")
	}
	responder := must(nats.Connect("", nats.InProcessServer(broker)))
	must(responder.Subscribe(natsSubject, func(m *nats.Msg) { check(m.Respond(m.Data)) }))
	check(responder.Flush())
	return broker.Addr().String()
}

func dialNATS(j job) echoFunc {
	conn := must(nats.Connect(j.Addr, nats.Secure(j.tls()), nats.NoReconnect()))
	return func(ctx context.Context, request []byte) ([]byte, error) {
		reply, err := conn.RequestWithContext(ctx, natsSubject, request)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	}
}
