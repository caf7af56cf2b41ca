package embedded

import (
	"math"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
)

// A subscription is what the dispatcher keeps for a subscriber.
type subscription struct {
	backlog
	spec    events.Spec
	owner   *component
	arrival uint64
	// number is what its client calls it, or zero while no client has claimed it.
	number    uint64
	continued bool // an earlier client started it
	// owed is how many events must be sent before a Flush is complete.
	owed     int
	lostSent uint64 // lost plus gaps, as last sent to the client
	hadGap   bool
	// otherType is the type of a mistyped event whose loss has yet to be sent.
	otherType string
	credit    credit

	// A work queue has a subscription with no owner, which collects its events. Each of
	// its workers has one that is in no route, and whose backlog only counts losses.
	workQueue *queue
	worker    *worker

	inAll, inOwner, inRoute, inReady ring.Link[subscription]
}

// unclaim leaves s for a later Subscribe to continue.
func (s *subscription) unclaim() {
	delete(s.owner.claimed, s.number)
	s.number = 0
	s.inReady.Remove()
	s.rewind()
}

func (s *subscription) connected() bool {
	if s.workQueue != nil {
		return s.workQueue.staff > 0
	}
	return s.number != 0 && s.owner.stream != nil
}

func (s *subscription) unsent() int {
	switch {
	case s.workQueue != nil:
		return s.queued
	case s.worker != nil:
		return s.worker.dealtCount
	}
	return s.backlog.unsent()
}

func (s *subscription) sendable() bool {
	if s.worker != nil {
		return s.worker.dealtCount > 0
	}
	return s.backlog.sendable()
}

func (s *subscription) take() (protocol.Run, int) {
	if s.worker != nil {
		return s.worker.take()
	}
	return s.backlog.take()
}

func (s *subscription) shed(size int) {
	if s.workQueue != nil {
		s.workQueue.shed(math.MaxInt, size)
		return
	}
	s.backlog.shed(size)
}

// stalled reports whether it needs acknowledgements, which cannot come because its own client is being held back.
func (s *subscription) stalled() bool {
	if s.workQueue != nil {
		return s.workQueue.stalled()
	}
	return s.owner.paced && !s.sendable()
}

// notify has the owner's stream send what is new.
func (s *subscription) notify() {
	if s.workQueue != nil {
		s.workQueue.deal()
	} else if !s.inReady.Linked() && s.connected() && (s.sendable() || s.lost+s.gaps != s.lostSent || s.worker != nil && s.worker.news) {
		s.owner.ready.Push(&s.inReady, s)
		s.owner.stream.wake.Raise()
	}
}
