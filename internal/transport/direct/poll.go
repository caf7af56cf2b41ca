package direct

import (
	"sync/atomic"
	"time"
)

const (
	// pollTime is the longest that a reader polls. Only a poll within payingTime costs less than sleeping,
	// but a somewhat longer one keeps this side awake while the peer starts to poll too.
	pollTime, payingTime = 200 * time.Microsecond, 100 * time.Microsecond
	// Polling starts after loneWrites in a row, and briefWaits in a row that were under briefWait although the reader slept.
	loneWrites, briefWaits = 8, 4
	briefWait              = 250 * time.Microsecond
	// Each poll that finds data in time earns a point, up to maxPoints, and each other one costs missCost.
	firstPoints, maxPoints, missCost = 64, 128, 2
	// Without points, polling rests. The rest doubles unless the polls since the last one had goodRun hits.
	minRest, maxRest, goodRun = time.Millisecond, time.Second, 256
)

// A Poller decides when a socket's reader keeps trying for a moment, and does not sleep. Waking a thread
// takes longer than a call over a short link. Polling is only for calls that come one at a time, back to
// back, while a processor is free: under load, with long gaps or on long links, it misses and stops.
type Poller struct {
	lone atomic.Int32

	// Only the reader touches these.
	brief, points, hits int
	rest, restUntil     time.Duration
}

// Wrote is told of each write to the socket, and whether that was of a lone call or its reply.
func (p *Poller) Wrote(lone bool) {
	switch count := p.lone.Load(); {
	case !lone && count != 0:
		p.lone.Store(0)
	case lone && count < loneWrites:
		p.lone.Add(1)
	}
}

// expects reports whether waits are worth timing.
func (p *Poller) expects() bool { return p.lone.Load() >= loneWrites }

// mayPoll is asked when a wait begins. Spare says whether the process has a processor to spare.
func (p *Poller) mayPoll(now time.Duration, spare func() bool) bool {
	if p.points <= 0 && p.brief >= briefWaits && now >= p.restUntil {
		if p.brief = 0; spare() {
			p.points, p.hits = firstPoints, 0
		} else {
			p.restUntil = now + maxRest
		}
	}
	return p.points > 0
}

// waited is told how long each wait took, and whether it began by polling.
func (p *Poller) waited(began, ended time.Duration, polled bool) {
	switch took := ended - began; {
	case !polled && took < briefWait:
		p.brief++
	case !polled:
		p.brief = 0
	case took <= payingTime:
		p.points, p.hits = min(p.points+1, maxPoints), p.hits+1
	default:
		if p.points -= missCost; p.points > 0 {
			return
		}
		if p.rest = min(2*p.rest, maxRest); p.hits >= goodRun || p.rest == 0 {
			p.rest = minRest
		}
		p.restUntil = ended + p.rest
	}
}
