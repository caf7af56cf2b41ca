package main

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/bench/internal/broker"
	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

const natsSubject = "echo"

func serveNATS(j rig.Job) string {
	labelled := j.Entry.Has(rig.Metadata)
	return startNATS(j, func(m *nats.Msg) ([]byte, error) {
		if labelled && m.Header.Get(echo.TenantKey) != echo.Tenant {
			return nil, echo.ErrNoTenant
		}
		return m.Data, nil
	})
}

// startNATS spares NATS its second network hop: the responder reaches the broker through memory.
func startNATS(j rig.Job, handle func(*nats.Msg) ([]byte, error)) string {
	server := broker.Start(j)
	responder := rig.Must(nats.Connect("", nats.InProcessServer(server)))
	rig.Must(responder.Subscribe(natsSubject, func(m *nats.Msg) { rig.Check(m.Respond(rig.Must(handle(m)))) }))
	rig.Check(responder.Flush())
	return server.Addr().String()
}

func dialNATS(j rig.Job) rig.EchoFunc {
	conn := rig.Must(nats.Connect(j.Addr, nats.Secure(j.TLS()), nats.NoReconnect()))
	labelled := j.Entry.Has(rig.Metadata)
	return func(ctx context.Context, request []byte) ([]byte, error) {
		m := nats.Msg{Subject: natsSubject, Data: request}
		if labelled {
			m.Header = nats.Header{echo.TenantKey: {echo.Tenant}, echo.TokenKey: {echo.Token}}
		}
		reply, err := conn.RequestMsgWithContext(ctx, &m)
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	}
}
