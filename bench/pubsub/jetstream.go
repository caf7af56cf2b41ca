package main

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/bench/internal/broker"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func serveJetStream(j rig.Job) string { return broker.StartJetStream(j).Addr().String() }

// queueJetStream uses a work-queue stream on disk, with asynchronous publishing and acknowledgements.
func queueJetStream(j rig.Job, counter *rig.Counter) {
	ctx, c := context.Background(), newCrew(j.Load, counter)
	js := rig.Must(jetstream.New(dialNATS(j), jetstream.WithPublishAsyncMaxPending(2*j.Load.InFlight)))
	rig.Must(js.CreateStream(ctx, jetstream.StreamConfig{Name: topicName, Subjects: []string{topicName}, Retention: jetstream.WorkQueuePolicy}))
	for _, w := range c.workers {
		consumer := rig.Must(rig.Must(jetstream.New(dialNATS(j))).CreateOrUpdateConsumer(ctx, topicName, jetstream.ConsumerConfig{Durable: queueName, MaxAckPending: -1}))
		rig.Must(consumer.Consume(func(event jetstream.Msg) {
			w.take(event.Data())
			rig.Check(event.Ack())
		}))
	}
	go c.feed(func(event []byte) error {
		_, err := js.PublishAsync(topicName, event)
		return err
	})
}
