// Package actor runs actors in the manner of Erlang: fibers that share nothing,
// each with a typed mailbox that it reads in straight-line code.
//
// [Register] each type of message, make one [System] for a node, and [Spawn]
// actors in it. A [Ref] is a plain value that works on any node, so it can be
// part of a message or an argument of any call.
//
// Messages from one sender to one receiver arrive in order and at most once,
// across reconnections and moves. One that does not arrive becomes a [DeadLetter]
// on the node that had it last. Mailboxes are bounded, and a full one makes its
// senders wait, on other nodes too.
//
// Actors watch each other with [Self.Link] and [Self.Monitor], and [Supervise]
// restarts those that fail. An actor whose [Behaviour] keeps its state in a
// message can be started on another node, saved, restored and moved.
package actor
