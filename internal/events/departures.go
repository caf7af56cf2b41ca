package events

import "time"

// longestHold bounds how long an event waits for a new worker.
const longestHold = 30 * time.Second

// Departures are the last two times that an event's worker left or crashed during a try, on the back end's clock.
//
// A rolling restart stops the oldest worker next, and that is often the one that has waited longest. A long
// job would go from each to the next until it had no try left. So after two departures it waits for a newcomer.
type Departures struct{ Earlier, Latest time.Duration }

// Add notes a departure.
func (d *Departures) Add(now time.Duration) { *d = Departures{d.Latest, now} }

// Until returns when any worker may have the event.
func (d Departures) Until(q *Queue) time.Duration {
	if d.Earlier == 0 {
		return 0
	}
	return d.Latest + min(q.AckTime, longestHold)
}

// Newcomer reports whether a worker that connected at that time may have the event before then.
func (d Departures) Newcomer(connected time.Duration) bool { return connected >= d.Earlier }
