package spawn

import (
	"fmt"
	"time"
)

const (
	defaultBackoff = time.Second
	maxBackoff     = 30 * time.Second
	// healthyTime is how long a process must run to get its restarts back.
	healthyTime = time.Minute
)

// restarts decides whether a process that has failed starts again, and when.
type restarts struct {
	limit   int
	backoff time.Duration

	used int           // in a row
	wait time.Duration // before the last one
}

// next counts the failure of a process that ran for so long.
func (r *restarts) next(lasted time.Duration) (wait time.Duration, ok bool) {
	if lasted >= healthyTime {
		r.used = 0
	}
	switch {
	case r.used == r.limit:
		return 0, false
	case r.used == 0:
		r.wait = r.backoff
	case r.wait < maxBackoff:
		r.wait = min(2*r.wait, maxBackoff)
	}
	r.used++
	return r.wait, true
}

func (r *restarts) giveUp(failure error) error {
	if r.limit == 0 {
		return failure
	}
	return fmt.Errorf("%w; giving up after restart %d of %[2]d", failure, r.limit)
}
