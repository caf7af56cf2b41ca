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

// subscribeNATS joins the queue group, unless its name is empty.
func subscribeNATS(j rig.Job, group string, take func([]byte)) {
	conn := dialNATS(j)
	subscription := rig.Must(conn.QueueSubscribe(topicName, group, func(event *nats.Msg) { take(event.Data) }))
	rig.Check(subscription.SetPendingLimits(-1, -1))
	rig.Check(conn.Flush())
}

func publisherNATS(j rig.Job) func([]byte) error {
	conn := dialNATS(j)
	return func(event []byte) error { return conn.Publish(topicName, event) }
}

func flowNATS(j rig.Job, c *rig.Counter) {
	a := newAudience(j.Load, c)
	for _, m := range a.members {
		subscribeNATS(j, "", m.take)
	}
	go a.feed(publisherNATS(j))
}

func queueNATS(j rig.Job, counter *rig.Counter) {
	c := newCrew(j.Load, counter)
	for _, w := range c.workers {
		subscribeNATS(j, queueName, w.take)
	}
	go c.feed(publisherNATS(j))
}
