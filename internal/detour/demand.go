package detour

import "time"

const (
	// A road pays for its handshake once a lane has carried enoughBytes within demandPeriod.
	// On the ordered lane enoughWrites do too, because each costs QUIC half as much again as TCP.
	enoughBytes, enoughWrites = 256 << 10, 128
	demandPeriod              = 10 * time.Second
	// At home, only the bytes of writes of at least largeWrite count.
	largeWrite = 8 << 10
	// The wait after a road has failed doubles from minRest to maxRest.
	minRest, maxRest = time.Second, 5 * time.Minute
)

// traffic is what a lane has carried in one demandPeriod.
type traffic struct{ bytes, writes int }

func (t traffic) paysForRoad(ordered bool) bool {
	return t.bytes >= enoughBytes || ordered && t.writes >= enoughWrites
}

// demand decides when a lane that is at home should have a road.
type demand struct {
	carried   traffic
	since     time.Time
	rest      time.Duration
	restUntil time.Time
}

// add notes a write, and reports whether there have now been enough.
func (d *demand) add(size int, ordered bool) bool {
	if now := time.Now(); d.carried.writes == 0 || now.Sub(d.since) > demandPeriod {
		d.carried, d.since = traffic{}, now
	}
	if d.carried.writes++; size >= largeWrite {
		d.carried.bytes += size
	}
	if !d.carried.paysForRoad(ordered) {
		return false
	}
	d.carried = traffic{}
	return true
}

// ended notes the end of a road. One that was brief has failed.
func (d *demand) ended(lasted time.Duration) {
	if d.rest = min(max(2*d.rest, minRest), maxRest); lasted >= demandPeriod-time.Second {
		d.rest = 0
	}
	d.restUntil = time.Now().Add(d.rest)
}

func (d *demand) resting() bool { return time.Now().Before(d.restUntil) }
