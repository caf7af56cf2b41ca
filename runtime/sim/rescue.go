package sim

import (
	"iter"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// A rescuer gets a run going again when it is stuck on a mutex that is held across the disk. The run
// no longer counts, but if it were abandoned, a package's mutex would stay locked for all later ones.
//
// Only a goroutine of the bubble may wake another, and only a coroutine can be run from outside.
type rescuer struct {
	used atomic.Bool

	mu        sync.Mutex
	next      func() (bool, bool)
	stop      func()
	left      int
	dismissed bool
}

// maxRescues bounds the real time that is spent on a run which sticks again and again.
const maxRescues = 100

// prepare is called in the bubble.
func (r *rescuer) prepare(a *agenda) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil && !r.dismissed {
		r.left = maxRescues
		r.next, r.stop = iter.Pull(func(yield func(bool) bool) {
			for started := false; yield(started && a.cutDiskWaitShort()); {
				started = true
			}
		})
		r.next()
	}
}

// rescue is called from outside the bubble, and reports whether it has let a thread go on.
func (r *rescuer) rescue(t *testing.T) (resumed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.left > 0 {
		r.left--
		r.used.Store(true)
		// Go keeps a bubble's count of running goroutines right only if the switch is made from some bubble.
		// The wait for a channel from outside keeps that one from being taken for deadlocked meanwhile.
		done := make(chan bool)
		synctest.Test(t, func(*testing.T) {
			go func() { ok, _ := r.next(); done <- ok }()
			resumed = <-done
		})
	}
	return resumed
}

// dismiss is called in the bubble.
func (r *rescuer) dismiss() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.left, r.dismissed = 0, true; r.stop != nil {
		r.stop()
	}
}

// cutDiskWaitShort resumes the thread that has waited longest for a disk, if there is one.
func (a *agenda) cutDiskWaitShort() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, wait := range a.diskWaits.all {
		if a.withdraw(&wait.thread.task) {
			wait.thread.resumed <- struct{}{}
			return true
		}
	}
	return false
}
