// Package rpc is what programs use beside their generated stubs: nodes, peers,
// groups, errors and credentials.
//
// A [Node] is both client and server. Generated Register functions put services
// on it, and generated stubs call a [Target]: a [Peer], or one member of a
// [Group]. Broadcast stubs call every member and return [Replies].
//
// Every function that waits works both on a fiber, where it gives way to the
// loop's other fibers, and on an ordinary goroutine.
//
// The manual introduces all this in docs/calls.md, docs/cluster.md, docs/deploying.md
// and docs/security.md. The sections below give the exact rules.
//
// # Failures
//
// A request that cannot be encoded or decoded fails with [InvalidArgument], and such a
// response fails with [Internal]. The server logs a response that it could not send. An
// error that a handler passes on from a call of its own never makes [NotExecuted] true
// for the handler's caller. The error from Flush is NotExecuted only if none of the
// one-way calls since the last Flush can have started.
//
// A connection with eight or more calls in flight polls their contexts every 2 ms for
// the first 20 ms of each call. Such a call notices cancellation at the next poll, and
// returns a reply that arrives before then.
//
// # Streams
//
// A streaming stub encodes its arguments at once, although the call starts only with
// the range. On a fiber, yield and each turn of the range are waits, so other fibers
// may run.
//
// The iterator of a stream argument runs beside the caller: as a fiber of the caller's
// loop, or on a goroutine if the caller is one. If the handler returns early, the stub
// does not wait for the iterator, whose next yield returns false. Closing a [Sender]
// after its context has ended fails the call.
//
// A stream buffers 256 KiB plus one item. If its reader has been keeping up, the buffer
// grows to at most 8 MiB, and those of one connection grow by at most 64 MiB together.
// When a peer's streams have filled its budget (see Memory, below), each buffers only a
// few kilobytes, and a sender goes on when its reader asks for the next item.
//
// # Groups
//
// A member is unhealthy from the time that its connection is lost or refused, or that
// it starts to shut down, until it is connected again. The group redials it in the
// background.
//
// A call that has waited 250 ms for a connection moves to another member if that one is
// connected. A stream moves only while no item has passed. Retries and hedges share an
// allowance in each group: every call earns a tenth of a retry, and up to 2,000 can be
// saved.
//
// A loop is stuck once one fiber has held it for five seconds. Until that fiber gives
// way, [Node.Ready] is false. Groups use that member only as a last resort for the
// loop's services, and move the calls that wait there. Calls to the peer itself keep
// waiting.
//
// A node that is in a group under two addresses votes once in a quorum. A one-way
// broadcast returns an error that names the members for which the call could not be
// queued.
//
// # Dialling
//
// Each new connection chooses between QUIC and TCP afresh. If a QUIC handshake is
// answered and then falls silent, TCP follows after 5 s. A name is resolved for each
// connection, and its addresses are tried in random order, 200 ms apart. An address
// without a host, or with 0.0.0.0 or [::], means this machine.
//
// A dial to a closed port fails at once. A dial that gets no answer fails after
// [Timings].Dial. So does one to a closed port on Windows, or where ICMP is lost. A
// listener waits as long for a caller's greeting, and at least 5 s.
//
// After a failed dial, the next one waits, and so do calls. The wait ends when the peer
// dials in, and a dial that began while the peer was down then gets a fresh attempt
// beside it. The node recognises the peer by the address that it listens at or
// advertises. A listening caller that it does not recognise could be any peer under
// another name, so the node then dials every unreachable peer. It does that at most
// four times in a row, and afterwards once in each Timings.Backoff.
//
// Each connection takes a file descriptor, except an accepted QUIC connection. A busy
// QUIC connection takes up to two more on each side, for TCP, but only while less than
// a quarter of the process's descriptors are in use. Limits.Connections does not count
// those.
//
// Where UDP buffers are small, the process sets QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING
// in its own environment, so that quic-go does not repeat the node's warning in the
// global log.
//
// A real socket stops the clock of a testing/synctest bubble, and QUIC needs its
// timers. In a bubble, use package rpctest or package sim, whose networks are in
// memory.
//
// # Losing a peer
//
// Keep-alives go at least every 2 s, which also keeps the mappings of NATs open. With
// the default timings, a node notices a peer that:
//
//   - closes its node: at once.
//   - is killed: at once over TCP. Over QUIC it takes about half a second from the next
//     call or keep-alive, if ICMP gets through and the node is not on Windows.
//   - is killed and restarted: at the next call or keep-alive, or half a second later
//     if the new process is on another machine or has another key.
//   - vanishes, is stopped or is cut off: after 7 to 10 s.
//
// Over QUIC, only the side that dialled notices a killed or restarted peer early. The
// other side treats it as vanished. QUIC's rules also hold for a connection whose
// traffic has moved to TCP, so that one too ends if UDP stops getting through.
//
// A pause of under 7 s ends no call, whether the peer, this process or the network
// pauses. An error from the kernel for one packet, such as a missing route, a
// firewall's veto or a lack of buffers, counts as a lost packet. There are two
// exceptions:
//
//   - TCP resends lost data at doubling intervals, which only Linux 6.15 and later can
//     bound. Elsewhere, a network outage of over about 6 s on a LAN, or half that on a
//     long path, can end a TCP connection.
//   - A firewall that answers QUIC with "port unreachable" for over half a second looks
//     like a killed peer.
//
// Links with an MTU of 1280 work. If a path's MTU shrinks under an open QUIC
// connection, its calls fail in about 20 s, and the next connection finds the new size.
// To notice that, a busy connection sends 3 KB of padding every 4 s.
//
// # Back pressure
//
// A call waits at the server while its loop is busy, while handlers are at one of their
// [Limits], or while the running handlers of its connection hold their share of
// Limits.Memory. Connections take turns at the room that comes free.
//
// A caller may have 4 MiB of requests waiting at each loop of a peer, and a further 16
// MiB of large sync requests. Beyond that, calls wait in the caller's send queue, where
// each counts as its size plus 256 bytes. When that queue is full:
//
//   - A goroutine waits until its context ends.
//   - A fiber gets an error that is NotExecuted, because its stubs must not give way.
//   - A broadcast gets that error for the one member.
//   - A call to a group goes to another healthy member. If all are full, the rules
//     above apply.
//
// When a member fails, the calls that goroutines had queued for it move to the other
// members, even if their queues are full. A goroutine's async stub also waits while
// 65,536 turns are queued on the loop that runs its callbacks.
//
// Replies push back too. A server starts no call from a connection that has over 4 MiB
// of small replies unsent. It starts no call of a method with large replies while at
// least four of those, and over 32 MiB, are unsent. It also holds back a method whose
// replies fill twice the budget while they wait for the caller's busy loop to run their
// callbacks. On a loop, the connection's later calls wait behind a call that is held
// back.
//
// # Handlers that wait for each other
//
// Suppose that A's handlers call B, B's handlers call A, and A is at its limit. A's
// handlers then wait for calls that cannot start. Nodes find such a cycle within two
// seconds, and for one second A refuses that connection's waiting calls as not
// executed.
//
// A node knows that a call comes from a handler if the call has the handler's context,
// or is made on the handler's fiber or goroutine. It assumes that the handler waits for
// that call until the handler returns. A one-way call counts only while a handler waits
// in Flush or for room in the send queue.
//
// A looser rule covers the calls that a node cannot trace to a handler. A server
// refuses waiting calls if none of them has started for a minute, it has calls of its
// own in flight, and their sender is running handlers too. Handlers that wait for a
// later call in some other way, as at a barrier, need limits that leave room for that
// call.
//
// # Memory
//
// Each peer has a budget, which is how many bytes it may have unread or unstarted at
// this node. One busy peer gets an eighth of Limits.Memory, and the budget falls as
// more peers hold more. Of Memory as a whole, one peer gets at most half of what the
// others leave. The allowances for waiting requests, the send queues of goroutines and
// the buffers of streams all shrink with the budget. A sender may always have one
// message under way, so Memory needs room for two of the largest messages of every peer
// that sends at the same time.
//
// Memory counts messages by their encoded size. The heap that holds them is usually
// under twice that size and at most four times, because buffers are rounded up and each
// call has a record. Memory does not count:
//
//   - decoded values, whose bound is given in package wire;
//   - the one message of each sender that is waiting;
//   - replies whose callbacks have yet to run, which back pressure bounds, apart from
//     those that are on their way or whose handlers have started on a loop;
//   - the stacks and other state of handlers and streams, which Limits.Handlers and
//     Limits.ConnectionStreams bound.
//
// # Shutting down
//
// During [Node.Shutdown], handlers can still call other nodes, call back, and call
// their own node. The handlers of the node's own outgoing calls can still call it back,
// through [Caller] or at its address. [Node.Close] ends a Shutdown that is waiting.
//
// A connection that reaches its [MaxConnectionAge] drains in the same way. The caller's
// next calls wait until those on the old connection have all started.
//
// # Key files
//
// A name has up to 64 lower-case letters, digits and the characters . _ - @ / and :. A
// key file is created with mode 0600, and never replaces another file. On Windows it
// inherits its folder's permissions. CRLF, UTF-16, blank lines, indentation and
// comments between the blocks do not matter, and a checksum catches damage.
//
// A key from [LoadKey] follows its file. A new node, [Key.Issue] and [Key.Save] use
// what the file holds at that time, however long ago the key was loaded. A key from
// [ParseKey] never changes.
//
// # Your own certificates
//
// With [TLS], a server that is dialled at an address without a host needs a certificate
// for localhost. InsecureSkipVerify is refused unless VerifyPeerCertificate or
// VerifyConnection is set too, and that function alone then verifies servers. To have
// it alone verify clients, set ClientAuth to tls.RequireAnyClientCert in place of
// ClientCAs. A SPIFFE node that both dials and listens sets this and
// InsecureSkipVerify.
//
// GetCertificate, GetClientCertificate, GetConfigForClient and the two verifiers run
// for each connection, so they can reload certificates and roots. The configuration
// that GetConfigForClient returns must follow the same rules.
//
// # Strangers
//
// A listener has at most 2,048 handshakes pending for each protocol, and on TCP no more
// than a quarter of the process's limit on file descriptors. Each may take 5 s on TCP
// and 10 s on QUIC, or longer with a longer Timings.Dial. When TCP is at its limit, a
// handshake that is over a second old is dropped for a new one. When QUIC has 256
// pending, a dialer must first show that it can receive at its address. Refusals are
// logged at a bounded rate.
//
// An ICMP error, which anybody can forge, can fail a dial. It ends an open QUIC
// connection only if the peer then stays silent through retransmissions. Anyone on the
// path can read the fingerprints of the keys that a dialer offers.
//
// # What reflection shows
//
// Unless it has [NoReflection], a node describes its services to authenticated peers,
// even while a loop is stalled. A peer sees the services that [Allow] lets it call,
// with their comments and the types that they reach. A .proto file is sent with all its
// messages and imports, but without the services that the peer may not call. So give a
// service whose messages are secret a file of its own. Clients of the gRPC bridge get
// only gRPC's reflection.
//
// If a service uses protobuf's Any, the peer may ask for the messages that an Any
// holds. For the message's file and for each of its imports, the first rule that fits
// applies:
//
//   - A file in google.protobuf, google.rpc or google.type is described to every peer.
//   - A file that some of the node's services use is described to peers that may call
//     one of them.
//   - A file that declares a service is described to nobody.
//   - A file in the same package as one that some services use is described to peers
//     that may call one of them.
//   - Any other file is described to peers that hold the node's own key.
//
// To show such a message to all of a service's callers, import its file in the
// service's file. A marked error type is described to peers that may call a service of
// its package. If the node serves none from that package, it is described to peers that
// hold the node's own key. Other peers get only its name. In `rpcgen call`, a value
// that holds an undescribed message or error is read and written as base64.
//
// A peer may ask the node to convert values of the types that are described to it. That
// runs their text or JSON methods on the peer's input, outside any loop. The node's
// interceptors see all these requests as calls to rpcgen.Reflection, and may refuse
// them. A single service's interceptors do not hide that service.
package rpc
