// Package natsjs runs package pubsub on NATS JetStream, so that events and
// subscriptions outlast the processes that use them and the server too.
//
// [Connect] returns an ordinary *pubsub.Client. No dispatcher has to run: events
// are in one stream, and what named components have acknowledged is in another.
// Content filters are applied in the subscriber's process.
//
// A client may be used from any goroutine or fiber, and never blocks a loop. It
// does not run in package sim.
package natsjs
