package sim

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A timer that is due when it is set can crash Go 1.26's race detector in a bubble.
func TestTheAgendaSetsNoTimerThatIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(new(settings), plan{}, synctest.Wait)
		a, start := &w.agenda, time.Now()
		var rings atomic.Int64
		rang := make(chan time.Time, 1)
		a.alarm = time.AfterFunc(time.Hour, func() {
			rings.Add(1)
			rang <- time.Now()
		})
		a.alarm.C = rang

		a.idle(0)
		a.sleep(0)

		a.idle(0)
		go func() {
			synctest.Wait()
			a.add(&task{proc: w.script})
		}()
		a.sleep(time.Minute)
		if slept := time.Since(start); slept != 0 || rings.Load() != 0 {
			t.Errorf("the agenda slept for %v, and its alarm rang %d times", slept, rings.Load())
		}
	})
}
