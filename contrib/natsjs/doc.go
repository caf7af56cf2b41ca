// Package natsjs runs package pubsub on NATS JetStream, so that events and
// subscriptions outlast the processes that use them and the server too.
//
// [Connect] returns an ordinary *pubsub.Client. No dispatcher has to run: events
// are in one stream, and what named components have acknowledged is in another.
// Content filters are applied in the subscriber's process.
//
// A client may be used from any goroutine or fiber, and never blocks a loop. It
// does not run in package sim.
//
// # Connecting
//
// Connect refuses a nats-server older than 2.12.1, because the client needs atomic
// batches that are stored only once. A client has its own connection, and reconnects
// until it is closed. Publish costs a round trip for each event, and Enqueue sends up
// to 1,000 events in one.
//
// The first client makes the streams, and the server reserves Config.MaxBytes for them.
// A later client with other semantics, or with another value for a limit that it sets,
// gets FailedPrecondition with the field's name. To change a limit, edit the stream
// with NATS's tools.
//
// NATS's permissions decide who may write a component's record, so a name is not tied
// to an identity. A client that is replaced while it is cut off may still publish what
// it had queued, before it ends with pubsub.ErrReplaced.
//
// # Faults
//
// This is what named components see under pubsub.UntilAcknowledged:
//
//   - If the connection breaks or the server restarts, calls wait. Events are stored
//     once, in each client's order. Those that were chosen and not acknowledged are
//     offered again.
//   - If a publisher hears nothing for half of the stream's duplicate_window, the
//     events in flight fail with Unavailable, and may have been stored. That window is
//     two minutes, unless MaxAge or the server makes it less.
//   - If a subscriber closes, or is replaced while connected, its next client gets
//     exactly what was not acknowledged.
//   - If a subscriber crashes, its last acknowledgements may be missing, because they
//     are stored after about 50 ms or by Flush. All the events that waited for the next
//     client are marked Redelivered.
//   - If a limit drops events that a subscription had not read, or that an earlier
//     client left unacknowledged, the subscription reports a Loss marked Unknown within
//     2 s. The Loss is kept until a client has been told. Nobody knows what the dropped
//     events were, so it is reported even if none was for this subscription.
//   - If the idle time passes between a component's clients, it gets such a Loss when
//     it next subscribes. A client with a subscription writes its record four times in
//     each idle time, so after a crash the component leaves up to a quarter late.
//   - If the server loses a stream, or the end of one that the subscription had read,
//     the subscription gets such a Loss, and missing streams are made again.
//   - If the records of components are lost, an absent component starts afresh, and
//     Subscription.Continued is false.
//
// # Work queues
//
// The workers of a pubsub.Queue share a durable consumer, and so do the readers of its dead
// letters. These are the differences from the embedded dispatcher:
//
//   - A worker holds its events on a lease, which it renews for each of them. The lease is the
//     time of AckWithin, kept between 2 and 5 s. If a worker crashes, is cut off or stands
//     still, others get its events when that ends. A worker that fills its pool to have a
//     choice renews them all, so give it a pubsub.Pool no larger than it needs.
//   - The queue hears what a worker has chosen only when it renews its lease or calls Flush. It hears
//     of an Ack a moment later, so a crash can make a dead letter of an event that was just done.
//   - When a lone server restarts or the queue's consumer is lost, all events so far are marked
//     Redelivered, since deliveries may have been forgotten. The mark can be missing only if a cluster
//     with one replica loses the end of its files, or for 2 s after somebody else deletes the consumer.
//   - If a subscriber is neither waiting nor working, events enter its pool only every 2 s, or by Flush.
//   - If the last try has killed the last worker, a reader of dead letters gets the event
//     about a lease and 3 s later, or that long after it subscribes.
//   - The events stay in the one stream. If that drops some before they are acknowledged, one
//     worker reports a Loss marked Unknown. Another does too if the first has not chosen it
//     within 10 s. An event that is dropped within a moment of its acknowledgement may count.
//   - A dead letter is a copy, which MaxBytes, MaxEvents and MaxAge do not touch. If the
//     server has no room for it, the event stays and the worker ends with ResourceExhausted.
//     Readers of dead letters and DeleteQueue still work then.
//   - Unlike other subscribers, workers and readers of dead letters need NATS's permission to
//     publish on $JS.ACK.>.
//   - Other clients learn of DeleteQueue within 2 s, or by Flush.
//   - A Subscribe that fails or is given up may still have made its queue.
//
// # The server's limits
//
// A client keeps to the limits of the server, the account and the stream. Where it
// cannot, the call fails with ResourceExhausted and the limit's name.
//
//   - max_pending: A client's subscriptions together ask for no more bytes of events
//     than max_payload, kept between 64 KiB and 4 MiB. The server does not tell clients
//     its max_pending, so keep that at four times max_payload or more. By default it is
//     64 times.
//   - max_request_batch, consumer_limits, max_ack_pending: The client makes its
//     consumers and pulls to fit.
//   - max_buffered_msgs, max_buffered_size and the batch limits: The client sends
//     smaller batches, and tries again for as long as the server says "too many
//     requests". An event of 32 KiB or more fails after a minute of that, since it may
//     never fit.
//   - max_payload (1 MiB by default), max_msg_size: An event that is too large with its
//     envelope fails, and the rest of its batch is stored. A component's record must
//     fit too. It takes about 100 bytes for each subscription, and holds 32,768 runs of
//     unacknowledged events, or fewer under a lower max_payload. Past that, the next
//     client also gets the acknowledged events that lie between the last runs.
//   - default_max_consumers (1,000): On reaching it, the client raises the stream's
//     max_consumers to 1,048,576, which needs permission to update the stream.
//   - max_consumers: Each subscription takes one consumer, and Subscribe fails past the
//     limit. A named component removes the consumers of its crashed client. Those of
//     other crashed clients count for about 30 s. A subscription that has lost its
//     consumer ends if it gets no other within 45 s.
//     A queue takes one for all its workers.
//   - max_bytes_required: The streams of components and of queues each get a sixteenth of
//     MaxBytes, and at least 2 MiB. When one is full, it refuses records.
//   - max_file_store, max_file, disk_max_stream_bytes: Connect fails unless MaxBytes
//     fits.
//   - max_streams, max_subscriptions: Connect fails unless there is room for two
//     streams and the client's three NATS subscriptions. An anonymous client takes two.
//     Queues need a third stream, and up to three NATS subscriptions for each worker.
//
// # What is stored
//
// Later releases can read all of this. internal/stored/stored.rpc.proto defines the
// messages, and NAME is Config.Name.
//
//   - The stream rpcgen-events-NAME has an Event for each event, on the subject
//     rpcgen.NAME.event.TOPIC.
//   - The stream rpcgen-components-NAME has the latest Component on the subject
//     rpcgen.NAME.component.COMPONENT. It records the component's client, and each
//     subscription's place in the events.
//   - The stream rpcgen-queues-NAME is made for the first queue. It has the latest Queue on
//     the subject rpcgen.NAME.queue.QUEUE, which gives the queue's ID. Each Page, on
//     rpcgen.NAME.queue.ID.page.N, counts the tries of the events whose IDs divided by 128 give N.
//     A dead letter is an Event on rpcgen.NAME.queue.ID.dead.EVENT.TRIES.TOPIC.
//   - The durable consumers queue_ID and dead_ID hold what is acknowledged of a queue's events
//     and dead letters. Clients from before work queues touch neither them nor that stream.
//
// In a topic's words and the name of a component or queue, every byte but an ASCII letter, a digit,
// "-" and "_" is written as %XX. The streams' metadata has the format's number and the
// semantics. Any other subscription reads through a temporary consumer, which holds nothing
// that must last. A new client asks the old one to hand over on the subject
// rpcgen.NAME.resign.CLIENT, and workers answer a roll call on rpcgen.NAME.crew.ID.
//
// # Testing
//
// The tests are in the module interop, and start nats-server 2.15 in their own process.
// They run the conformance suite of package pubsub, without its cases for Order,
// Members and Limits.Backlog.
//
//	go test ./jetstream                      # a sample of each conformance case
//	go test ./jetstream -sample 0 -failover  # all, and the loss of a cluster's leader
//	go test ./jetstream -run - -bench .
package natsjs
