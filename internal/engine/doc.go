// Package engine carries calls between nodes: connections, credit, dispatch
// and draining. It knows neither a concrete transport nor the types of messages.
// docs/architecture.md follows a call through its files.
//
// Locks are taken in the order Node.mu, peerLock, and then that of a part such as a stream.
// None is held across a wait or while a user's code runs.
package engine
