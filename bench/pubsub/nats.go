package main

import (
	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/bench/internal/broker"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func serveNATS(j rig.Job) string { return broker.Start(j).Addr().String() }

func dialNATS(j rig.Job) *nats.Conn {
	options := []nats.Option{nats.Secure(j.TLS()), nats.NoReconnect(), nats.NoEcho()}
	if j.Entry.Has(rig.Tuned) {
		options = append(options, nats.WriteBufferSize(256<<10))
	}
	return rig.Must(nats.Connect(j.Addr, options...))
}

func flowNATS(j rig.Job, c *rig.Counter) {
	a := newAudience(j.Load, c)
	for _, m := range a.members {
		conn := dialNATS(j)
		subscription := rig.Must(conn.Subscribe(topicName, func(event *nats.Msg) { m.take(event.Data) }))
		rig.Check(subscription.SetPendingLimits(-1, -1))
		rig.Check(conn.Flush())
	}
	conn := dialNATS(j)
	go a.feed(func(event []byte) error { return conn.Publish(topicName, event) })
}
