package embedded

import (
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
)

// A membership is who a client is to its dispatcher, and on what terms.
type membership struct {
	name     string
	id       uint64
	since    int64
	lastLife *atomic.Uint64

	// These change on the client's loop, with the client's lock held.
	welcome protocol.Welcome
	joined  bool
	active  time.Time // when it last published or listened
}

func (m *membership) hello(attempt uint64, positions []protocol.Position) protocol.Hello {
	return protocol.Hello{Name: m.name, Client: m.id, Since: m.since, Attempt: attempt, LastLife: m.lastLife.Load(), Positions: positions}
}

// keeps reports whether the dispatcher keeps events until they are acknowledged.
func (m *membership) keeps() bool { return m.welcome.Keep }

// wantsAcks reports whether a dispatcher must hear what subscribers do. One from before
// work queues finds a subscriber idle unless it chooses or acknowledges.
func wantsAcks(w protocol.Welcome) bool { return w.Keep || w.IdleTime > 0 && !w.Queues }

// A renewal is what has changed from one welcome to the next.
type renewal struct {
	forgotten      bool // the dispatcher does not know the client
	restarted      bool
	otherSemantics bool
	idle           bool // the client has neither published nor listened for so long that it had to leave
	rejoin         bool // it had joined, and did not have to leave
}

func (m *membership) renew(welcome protocol.Welcome) renewal {
	before := m.welcome
	if m.welcome = welcome; welcome.Keep || welcome.Queues {
		m.lastLife.Store(welcome.Life)
	}
	idle := before.IdleTime > 0 && time.Since(m.active) >= time.Duration(before.IdleTime)
	return renewal{
		forgotten:      welcome.Stay != before.Stay,
		restarted:      welcome.Life != before.Life,
		otherSemantics: before.Keep != welcome.Keep || wantsAcks(welcome) && !wantsAcks(before),
		idle:           idle,
		rejoin:         m.joined && !idle,
	}
}

// answered takes note of the dispatcher's receipt for b.
func (m *membership) answered(b *batch, receipt protocol.Receipt) {
	if m.joined = receipt.Member; len(b.steps) > 0 {
		m.active = time.Now()
	}
}
