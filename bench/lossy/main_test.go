//go:build linux

package main

import (
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func TestMain(m *testing.M) {
	runChild()
	m.Run()
}

func TestEveryContenderAnswersOnLoopback(t *testing.T) {
	secrets, err := rig.NewSecrets()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(secrets) })
	for _, entry := range append(entries, quicAlone) {
		t.Run(entry.String(), func(t *testing.T) {
			t.Parallel()
			job := rig.Job{Entry: entry, Load: load, Addr: rig.AnyLocalPort, Secrets: secrets}
			s, err := trial{Job: job, Bulk: true, Duration: 400 * time.Millisecond}.run(nil, nil)
			if err != nil || s.Rate <= 0 || s.Value <= 0 || s.P50 > s.P99 {
				t.Errorf("measured %+v, %v", s, err)
			}
		})
	}
}

// arrivals notes when packets come.
type arrivals []time.Time

func (a *arrivals) Write(packet []byte) (int, error) {
	*a = append(*a, time.Now())
	return len(packet), nil
}

func send(w wire, packets int, gap time.Duration) (got arrivals) {
	from, to := io.Pipe()
	go func() {
		for range packets {
			_, _ = to.Write(make([]byte, 1250))
			time.Sleep(gap)
		}
		_ = to.Close()
	}()
	w.carry(&got, from, rand.New(rand.NewPCG(1, 2)))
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
		w.loss = 0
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
