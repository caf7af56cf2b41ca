package detour

import "time"

const (
	// A road pays for its handshake once a lane has carried enoughBytes within demandPeriod.
	enoughBytes  = 256 << 10
	demandPeriod = 10 * time.Second
	// Only writes of at least largeWrite count. One of a few packets costs QUIC about as much as TCP.
	largeWrite = 8 << 10
	// The wait after a road has failed doubles from minRest to maxRest.
	minRest, maxRest = time.Second, 5 * time.Minute
)

// demand decides when a lane that is at home should have a road.
type demand struct {
	bytes     int
	since     time.Time
	rest      time.Duration
	restUntil time.Time
}

// add notes a write, and reports whether there have now been enough.
func (d *demand) add(size int) bool {
	if size < largeWrite {
		return false
	}
	if now := time.Now(); d.bytes == 0 || now.Sub(d.since) > demandPeriod {
		d.bytes, d.since = 0, now
	}
	if d.bytes += size; d.bytes < enoughBytes {
		return false
	}
	d.bytes = 0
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
