package rpc

import (
	"context"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Target is where a stub sends its calls: a [*Peer], a [*Group], or the result of [With].
// A group takes each call to one member, unless it is a broadcast. To a broadcast, a peer is a group of one.
type Target interface {
	opaque.Holder[*engine.Route]
}

// A CallOption configures [With].
type CallOption struct{ apply func(*engine.Route) }

type configured struct{ box[*engine.Route] }

// With returns a target that applies options to each of its calls.
func With(target Target, options ...CallOption) Target {
	route := *opaque.Open(target)
	for _, option := range options {
		option.apply(&route)
	}
	return configured{opaque.Of(&route)}
}

// Timeout gives each call a deadline this far ahead, unless its context has an earlier one.
// Zero means no timeout, and a negative one has passed already.
func Timeout(d time.Duration) CallOption {
	return CallOption{func(r *engine.Route) { r.Timeout = d }}
}

// Hedge sends an idempotent call to a further member of a group each time that
// delay passes without an answer, three members at most. The first answer wins.
func Hedge(delay time.Duration) CallOption {
	return CallOption{func(r *engine.Route) { r.Hedge = delay }}
}

// Compress compresses each call's request, response and stream items, for slow links. The
// server needs no set-up. Messages go as they are if they are small or do not shrink, or if the peer
// is of a release without compression. Limits apply to a message's size before compression.
//
// Sizes show through encryption, so do not compress a message that holds both a secret and text that an attacker chooses.
func Compress() CallOption {
	return CallOption{func(r *engine.Route) { r.Compress = true }}
}

// A Member is one run of one node. A node that restarts is another member.
type Member struct {
	Addr string
	// Incarnation is random for each node, and the same under all its addresses.
	// It is zero if it is not known.
	Incarnation uint64
}

// String returns an address that reaches only this run of the node.
func (m Member) String() string { return fmt.Sprintf("%s#%016x", m.Addr, m.Incarnation) }

// A Peer is another node, as seen from this one. Calls through one peer to one
// loop start in the order that they were made.
type Peer engine.Peer

func (p *Peer) engine() *engine.Peer { return (*engine.Peer)(p) }

// Addr returns the address that the peer was made with or, for a [Caller], that it came from.
func (p *Peer) Addr() string { return p.engine().Addr() }

func (p *Peer) String() string { return p.Addr() }

// Member returns who is at the other end of the current connection.
func (p *Peer) Member() Member {
	member, _ := p.engine().Remote()
	return Member(member)
}

// Identity returns the verified name of the other end of the current
// connection. It is empty for a holder of a cluster's root key, and while a peer
// that dials has no connection. A [Caller] keeps its identity for good.
func (p *Peer) Identity() string {
	_, identity := p.engine().Remote()
	return identity.Name
}

// Flush is [Node.Flush] for the one-way calls to this peer.
func (p *Peer) Flush(ctx context.Context) error { return p.engine().Flush(ctx) }

// Connect waits until the peer has a connection, dialling again and again until
// ctx ends. Calls need no Connect, but fail if one attempt to dial does.
func (p *Peer) Connect(ctx context.Context) error { return p.engine().Connect(ctx) }

// KeepConnected redials whenever the connection is lost, with or without calls to
// make, until stop is called. That lets the peer call a node that it cannot dial.
func (p *Peer) KeepConnected() (stop func()) { return p.engine().KeepConnected() }

// Disconnect closes the current connection and fails the calls on it. That ends
// a [Caller]; any other peer dials again when it is next used.
func (p *Peer) Disconnect() { p.engine().Disconnect() }

// Wait waits for the peer's end, and returns why it ended. A [Caller] ends with
// its connection; any other peer redials, and ends only with its node.
func (p *Peer) Wait(ctx context.Context) error { return p.engine().Wait(ctx) }

// OnEnd runs f once, as a fiber, when the peer has ended; see [Peer.Wait].
func (p *Peer) OnEnd(f func(reason error)) {
	l := p.engine().Node().LoopOf(sched.CurrentParker())
	p.engine().Ended().Then(l, func(_ struct{}, reason error) { f(reason) })
}
