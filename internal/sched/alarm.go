package sched

import "time"

// An Alarm is a Host's AfterFunc that can be set again. Its owner guards it with a mutex.
type Alarm struct {
	Host Host
	Ring func() // must not wait

	timer *time.Timer // on System, where reusing it saves the allocations
	stop  func() bool // on any other host
}

// Set has Ring run after d, which is positive. An earlier setting must have rung or been stopped.
func (a *Alarm) Set(d time.Duration) {
	switch {
	case a.Host != System:
		a.stop = a.Host.AfterFunc(d, a.Ring)
	case a.timer == nil:
		a.timer = time.AfterFunc(d, a.Ring)
	default:
		a.timer.Reset(d)
	}
}

// Stop reports whether it kept the last Set from running Ring.
func (a *Alarm) Stop() bool {
	if a.timer != nil {
		return a.timer.Stop()
	}
	return a.stop()
}
