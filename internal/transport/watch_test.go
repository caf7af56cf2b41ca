package transport

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAWatchCountsOnlyTheTimeThatThisProcessRan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timings := Timings{}.WithDefaults()
		w := NewWatch(timings, time.Second)
		time.Sleep(w.Next(time.Second) + time.Hour)
		if silence, gone := w.Check(false); gone || silence > 2*time.Second {
			t.Fatalf("after a pause of this process, the silence is %v", silence)
		}

		time.Sleep(w.Next(time.Second))
		w.Check(true)
		heard := time.Now()
		for gone := false; !gone; _, gone = w.Check(false) {
			time.Sleep(w.Next(time.Second))
		}
		if took := time.Since(heard); took != timings.Notice()-time.Second {
			t.Errorf("the peer was given up after %v", took)
		}
	})
}
