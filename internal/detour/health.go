package detour

import (
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
)

const (
	// A receiver confirms after so many bytes, and at a check if it has not since the one before.
	confirmEvery = 1 << 20
	checkPeriod  = 100 * time.Millisecond
	// A road has stalled if no confirmation comes for minSilence plus silentRoundTrips.
	// That is enough for TCP to repair a loss twice over.
	minSilence, silentRoundTrips = 400 * time.Millisecond, 16
)

// health is what decides whether a road stays open.
type health struct {
	opened time.Time
	// silence is counted in checks, so a pause of this process is no stall.
	silence time.Duration
	carried traffic // since the last review
	// What the last check saw.
	lastTold, lastSent uint64
	losses             int
	wasQuiet           bool
	// Checks run only while something is unconfirmed, so a quiet road wakes nobody.
	stopCheck, stopReview func() bool
}

func (h *health) lasted() time.Duration {
	if h.opened.IsZero() {
		return 0
	}
	return time.Since(h.opened)
}

func (r *Road) startWatching() {
	r.opened = time.Now()
	r.stopReview = r.lane.config.Host.AfterFunc(demandPeriod, r.review)
	r.checkLater()
}

// carry notes a write or a frame that was read.
func (r *Road) carry(size int) {
	r.carried.bytes += size
	if r.carried.writes++; r.stopCheck == nil {
		r.checkLater()
	}
}

func (r *Road) checkLater() { r.stopCheck = r.lane.config.Host.AfterFunc(checkPeriod, r.check) }

// check confirms what is overdue, and ends a road that has stalled or that loses packets.
func (r *Road) check() {
	r.lane.config.Lock.Lock()
	defer r.lane.config.Lock.Unlock()
	if r.ended {
		return
	}
	if r.received > r.told && r.told == r.lastTold {
		r.tell()
	}
	awaitsPeer := r.sent.confirmed < r.sent.end || r.lane.in != r
	if r.silence += checkPeriod; !awaitsPeer {
		r.silence = 0
	}
	switch {
	case r.silence > minSilence+silentRoundTrips*transport.RoundTrip(r.lane.config.Home), r.lane.ordered() && r.lostSlowly():
		r.End()
	case awaitsPeer || r.received > r.told:
		r.checkLater()
	default:
		r.stopCheck = nil
	}
	r.lastTold, r.lastSent, r.wasQuiet = r.told, r.sent.end, r.sent.end-r.lastSent < enoughBytes
}

// lostSlowly reports that a packet was repeated after a period in which few were sent. With none behind
// it to show the gap, TCP takes 200 ms to do that, which is eight times as long as QUIC takes.
func (r *Road) lostSlowly() bool {
	before := r.losses
	r.losses = max(before, transport.Losses(r.conn))
	return r.losses > before && r.wasQuiet
}

// review ends a road that no longer carries enough.
func (r *Road) review() {
	r.lane.config.Lock.Lock()
	defer r.lane.config.Lock.Unlock()
	if r.ended || !r.carried.paysForRoad(r.lane.ordered()) {
		r.End()
		return
	}
	r.carried = traffic{}
	r.stopReview = r.lane.config.Host.AfterFunc(demandPeriod, r.review)
}
