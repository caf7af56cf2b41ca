// Package rpc is what programs use beside their generated stubs: nodes, peers,
// groups, errors and credentials.
//
// A [Node] is both client and server. Generated Register functions put services
// on it, and generated stubs call a [Target]: a [Peer], or one member of a
// [Group]. Broadcast stubs call every member and return [Replies].
//
// Every function that waits works both on a fiber, where it gives way to the
// loop's other fibers, and on an ordinary goroutine.
package rpc
