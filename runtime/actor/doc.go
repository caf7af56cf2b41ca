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
//
// docs/actors.md is the guide. The sections below give the exact rules.
//
// # Sending
//
// When there is no room, Send and Give wait until their context ends. If it has no
// deadline, they give up after 30 s without progress. Skipped messages count towards a
// mailbox's capacity. On the way to another node, each actor has a queue of 32,768
// messages or 1 MiB, and a full mailbox holds up only its own queue.
//
// Send copies a message for an actor on the same node. A message that holds only
// numbers, strings, arrays and references is copied by assignment, which allocates
// nothing. One with a slice, map, pointer or marshaler, or with over 1 MiB of fields or
// 16 MiB of text, is encoded and decoded as it is between nodes. That is several times
// slower than Give, and refuses a message of over 64 MiB.
//
// [Ask] fails as soon as the question becomes a dead letter or the actor ends. The
// reply bypasses the asker's mailbox.
//
// A dead letter is reported on the sender's node, or on the actor's node if it was in
// the mailbox when the actor ended. Send also returns the cause if it is known at once.
// Message types evolve under their lock, but peers do not compare their schemas, and a
// message that does not decode becomes a dead letter.
//
// A node keeps the messages of [Ref.SendAfter] in memory, under one timer, and sends them from
// its loop. If a mailbox has stayed full for 30 s, those that are due for it become dead
// letters. Shutdown does not wait for them, and does not count them as an error.
//
// A node's Shutdown waits for the messages in mailboxes and on the way to other nodes,
// unless none has moved for 30 s. Actors then get 2 s to finish what those messages
// have caused, and are stopped. Close stops them at once. What is left becomes dead
// letters, and Shutdown returns an error if it gave up on a backlog or a node.
//
// # Receiving
//
// Skipped messages are kept by type, so those of other types cost [ReceiveAs] nothing.
// A guard sees each message once in a call, and once in a whole [Select].
//
// # Watching
//
// A [Down] comes after the actor's last message. Its Reason travels as text, even
// within one node, so errors.Is finds an error in it by its text and errors.As finds
// nothing. After a panic the reason is [ErrPanicked], and the panic's value and stack
// stay in the log of the actor's node. In the simulator, an actor's panic fails the run
// only if nothing watches the actor.
//
// A Link, Monitor or Wait that comes after the actor has ended still gets the real
// reason, so none of them needs to be atomic with Spawn. A node keeps its latest 4 MiB
// of failures for that, which is room for 100,000 that are alike. An actor older than
// those may give [ErrNoActor].
//
// [Lookup] waits for a supervisor's restart for up to 30 s. If the supervisor is on
// another node than its child, it waits only for the [Patience], which is 2 s by
// default.
//
// # Reaching other nodes
//
// A reference names one run of a node. To reach it, a node uses a connection that it
// already has, then tries the address in the reference, and then asks the nodes that it
// is connected to. A node that does not listen can be reached only by the nodes that it
// has dialled. If it has a named key, it must name its server in [Access] to get
// replies.
//
// Other nodes can start only the behaviours that a node has registered. Whatever Access
// and [HostAccess] say, any connected node can ask whether an actor with a given ID is
// here, has moved or has returned nil.
//
// # Moving
//
// A move never interrupts a selective receive or an Ask. It first hands over the
// actor's image, which must fit the nodes' message limit, and then commits with one
// small call. If the answer to that call is lost, Move fails with [ErrUncertain] and
// the old node keeps asking. Meanwhile the actor runs on at most one of the two nodes.
// If the new node has restarted by then, the actor resumes on the old one with a
// warning, and may handle some messages a second time.
//
// The old node forwards nothing, but tells senders where the actor went. Once it has
// closed, a reference works for the nodes that it has told, and for any node that is
// connected to one of those or to the new node.
//
// A node remembers the place of each living actor that has left it, or whose move it
// has heard of. Once it has 1,024 places, it asks the actors' nodes about them each
// minute and whenever their number has doubled, and forgets the actors that have
// returned nil. It keeps at least the latest 16,384 places of actors that have failed,
// so that a late Wait gets the reason, and as many places at nodes that it cannot
// reach. A reference therefore outlasts a partition of any length, unless that many
// more actors are lost meanwhile.
//
// # Restoring
//
// Before Restore starts an actor, it asks every connected node, whichever side dialled,
// and the nodes that the actor is known to have gone to.
//
//   - If a node runs the actor or is moving it, Restore fails with [ErrRunning].
//   - If a node has no actor system, or refuses the question with an interceptor,
//     Restore goes on.
//   - If a node is connected but silent or shutting down, Restore waits until it
//     answers or its connection ends. It fails when its context ends, or after 30 s.
//   - If a node cannot be reached, Restore takes it to have ended after the Patience.
//
// Of several restores at once, one succeeds and the others fail with ErrRunning. Once
// that copy has ended, the same bytes can be restored again, and old references lead to
// the new copy.
//
// A saved actor is the line "rpcgen actor 1", an Image as defined in
// internal/protocol/protocol.rpc.proto, and a CRC-32. Later releases can restore it, as
// long as the behaviour and the message type keep their registered names.
package actor
