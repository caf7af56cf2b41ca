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
// Everything here may be used from any goroutine or fiber, and in the simulator.
package pubsub
