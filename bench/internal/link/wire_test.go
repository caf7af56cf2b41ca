//go:build linux

package link

import (
	"io"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

var lossy = Wire{Delay: 20 * time.Millisecond, Loss: 0.01, PerByte: 80 * time.Nanosecond, Queue: 40 * time.Millisecond}

// arrivals notes when packets come.
type arrivals []time.Time

func (a *arrivals) Write(packet []byte) (int, error) {
	*a = append(*a, time.Now())
	return len(packet), nil
}

func send(w Wire, packets int, gap time.Duration) (got arrivals) {
	from, to := io.Pipe()
	go func() {
		for range packets {
			_, _ = to.Write(make([]byte, 1250))
			time.Sleep(gap)
		}
		_ = to.Close()
	}()
	w.carry(&got, from, rand.New(rand.NewPCG(1, 2)), sleepUntil)
	return got
}

func TestTheWireLosesOnePacketInAHundred(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if lost := 10_000 - len(send(lossy, 10_000, time.Millisecond)); lost < 70 || lost > 130 {
			t.Errorf("lost %d of 10,000", lost)
		}
	})
}

func TestTheWireDelaysPacesAndOverflows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := lossy, time.Now()
		w.Loss = 0
		got := send(w, 1000, 0)
		if len(got) != 401 {
			t.Errorf("%d packets of a burst came, want one and a queue of 400", len(got))
		}
		for i, at := range got {
			if want := 20*time.Millisecond + time.Duration(i+1)*100*time.Microsecond; at.Sub(start) != want {
				t.Fatalf("packet %d came after %v, want %v", i, at.Sub(start), want)
			}
		}
	})
}
