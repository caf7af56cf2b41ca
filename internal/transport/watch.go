package transport

import "time"

// maxLateness is how late a check can be before this process counts as having been paused.
const maxLateness = 250 * time.Millisecond

// A Watch measures a peer's silence, for an owner that checks from time to time
// whether anything has been heard. Time in which this process stood still does
// not count: what the peer sent meanwhile has yet to be read.
type Watch struct {
	limit, silence time.Duration
	since          time.Time
	wait           time.Duration
}

// NewWatch returns a watch that gives a vanished peer up within t.Notice, if
// checks are at most period apart.
func NewWatch(t Timings, period time.Duration) *Watch { return &Watch{limit: t.Notice() - period} }

// Next returns the time until the next check, which is wait unless the limit is nearer.
func (w *Watch) Next(wait time.Duration) time.Duration {
	w.since, w.wait = time.Now(), min(wait, w.limit-w.silence)
	return w.wait
}

// Check returns the time since the last check that heard the peer, and whether that is too long.
func (w *Watch) Check(heard bool) (silence time.Duration, gone bool) {
	if w.silence += min(time.Since(w.since), w.wait+maxLateness); heard {
		w.silence = 0
	}
	return w.silence, w.silence >= w.limit
}
