// Package pubsub is publish/subscribe with typed topics, on a dispatcher whose
// semantics are parameters.
//
// [Serve] puts a dispatcher on any node. A component connects to it with
// [Connect], and then publishes on and subscribes to a [Topic]. Each
// [Subscription] has a bounded pool, from which the subscriber chooses events. Under
// [UntilAcknowledged] they stay in it until the subscriber acknowledges them.
//
// Every subscription gets its events in the one order in which the dispatcher
// accepted them, which keeps each client's own order. A slow subscriber costs no
// other an event, and what it misses is reported to it as a [Loss].
//
// Subscribers that share a [Queue] divide its events among them.
//
// Everything here may be used from any goroutine or fiber, and in the simulator.
//
// docs/pubsub.md is the guide. The sections below give the exact rules.
//
// # Dispatching
//
// A node's dispatcher and clients share a loop of their own, on which the interceptors
// of their calls run too. A fiber that stalls the node's main loop therefore delays no
// goroutine's Publish or Choose, on that node or another.
//
// The dispatcher sends in the order of notification and waits for nobody, so
// subscribers on different nodes can overtake each other. Under [NotifyInAnyOrder] this
// package's dispatcher notifies the oldest subscription first, and [NotifyByPriority]
// breaks ties in the same way. The simulator draws the order of [NotifyAtRandom] from
// its seed.
//
// A member is idle while it neither publishes nor has a subscription on a connected
// client. One that has left for being idle can join again.
//
// Concurrent calls of Publish share a batch. Enqueue waits only when about 4 MiB are
// queued. Flush also waits until the client's pools are up to date. An event's Time
// comes from the publisher's clock.
//
// Under BestEffort, choosing an event frees its place in the pool, and Ack is optional
// outside a queue.
// Under [UntilAcknowledged], the events that wait for a full pool enter it oldest
// first, whatever their priority.
//
// # Types and filters
//
// An event of another type than the topic's is a [Loss] whose Cause gives both names.
// An event that cannot be decoded is a Loss too. Fields are matched by number and
// schemas are not compared. Every program's package main has the same import path, so
// types declared there cannot be told apart.
//
// The dispatcher evaluates a filter on the encoded event, without knowing its type. A
// filter names a field by its Go name, and "" is the value itself. A field behind a nil
// pointer counts as zero. Booleans, numbers, durations, strings and times can be
// compared, in structs and in protobuf messages. Lists, maps, unions and types with
// marshalers cannot. Subscribe refuses a field that does not exist or is not sent, and
// a constant that the field cannot hold.
//
// # Work queues
//
// [Queue] has the rules. In this package's dispatcher, a queue and its dead letters are in
// memory. After a restart its workers make it again, and report a Loss marked Unknown.
// When [Limits.Memory] is used up by all subscriptions together, a queue loses its newest
// events first and its dead letters last. Lost dead letters are logged, and reported to a reader.
//
// # Slow subscribers
//
// A publisher that is 16,384 events ahead of even its fastest subscriber is slowed, by
// at most 20 µs for each event that this subscriber has taken. In the same way, a
// client's other subscriptions wait for a best-effort pool that is full, by at most 4
// µs for each event. So a burst does not cost a fast subscriber events, and a stuck
// subscriber delays others only once, by at most 250 ms.
//
// # Reconnecting and restarting
//
// A subscription is known by its topic's name, or by the name given with [Named]. To
// get rid of one that the dispatcher keeps, subscribe and then call
// [Subscription.Unsubscribe].
//
// A new client takes over its component's name, and the old client ends with
// [ErrReplaced]. That needs the same identity, and a node with another identity gets
// PermissionDenied. [Service] with rpc.Allow says who may connect at all.
//
// A Publish that a restart interrupts fails with Unavailable, and may have been
// delivered. When a node shuts down, its clients send what is queued and their
// subscriptions end. Handlers that are finishing can still publish. A dispatcher ends
// with its node, and logs the warning "a pubsub dispatcher has stopped with
// unacknowledged events" with their number if it has any. An event counts once for each
// subscription that has not acknowledged it.
//
// The dispatcher can forget a named component's subscription while the component has no
// client. The component's next subscription then reports a Loss marked Unknown, which
// waits for a later client if this one does not call Choose. When the Loss comes
// depends on what happened:
//
//   - If the idle time passed, or the dispatcher restarted and the subscriber's node
//     did not, it comes at once.
//   - If both restarted, it comes as soon as any node that knew the earlier dispatcher
//     at that address connects, such as a publisher's.
//   - If the dispatcher and all its clients' nodes restarted, it never comes, because
//     that looks like a first start.
//
// In all these cases [Subscription.Continued] is false. A dispatcher that has learnt of
// its own restart does not know who had subscribed before, so under UntilAcknowledged
// it reports this Loss to every new subscription of a named component. It does the same
// once more than Limits.Subscriptions idle subscriptions have ended without their
// components being told. A client that returns after Limits.Absence sees the same as
// after a restart.
//
// # Limits
//
// Besides the [Limits] that can be set, an event has at most 1 MiB and a name at most
// 255 bytes. A pool holds 65,536 events by default and 4,194,304 at most, and is also
// full at 64 MiB. A filter has at most 256 parts, fields at most 16 deep, and strings
// of at most 1 KiB. Limits.Memory counts each event once, and up to 64 bytes for each
// subscription or queue that holds it.
//
// The largest batches need an rpc.Limits.Message of 2 MiB on both nodes. Under a lower
// limit, a batch that does not fit fails with ResourceExhausted. Under BestEffort, a
// delivery that does not fit is a Loss. Under UntilAcknowledged it ends the client with
// ResourceExhausted, and waits for the next client.
package pubsub
