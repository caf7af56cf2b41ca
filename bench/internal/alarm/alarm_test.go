//go:build linux

package alarm

import (
	"testing"
	"time"
)

func TestAnAlarmRingsAgainAndNeverEarly(t *testing.T) {
	a, err := New()
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range []time.Duration{200 * time.Microsecond, -time.Second, 0, 3 * time.Millisecond, time.Microsecond} {
		due := time.Now().Add(d)
		if err := a.Wait(due); err != nil || time.Now().Before(due) {
			t.Errorf("a wait of %v ended %v early, with %v", d, time.Until(due), err)
		}
	}
}
