package detour

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
)

func TestUnconfirmedRepeatsFromItsFirstOffset(t *testing.T) {
	for seed := range uint64(200) {
		var (
			random = rand.New(rand.NewPCG(seed, 0))
			u      unconfirmed
			sent   []byte
		)
		for range random.IntN(60) {
			batch := buffer.Of(bytes.Repeat([]byte{byte(random.Int())}, random.IntN(4<<random.IntN(14))))
			sent = append(sent, batch.Data()...)
			chain := buffer.Chain{}.Add(batch)
			if random.IntN(3) == 0 {
				chain, sent = chain.Add(buffer.Of([]byte("more"))), append(sent, "more"...)
			}
			u.keep(chain)
			chain.Release()
			if random.IntN(4) == 0 {
				u.confirm(random.Uint64N(u.end + 10)) // some are stale, and some too large
			}
		}
		marker, first, confirmed := []byte("marker"), u.first, u.confirmed
		if first > confirmed || confirmed > uint64(len(sent)) || confirmed-first > 64<<10 {
			t.Fatalf("seed %d: it keeps from %d, with %d of %d confirmed", seed, first, confirmed, len(sent))
		}
		if got := u.repeatAfter(buffer.Of(marker)).Join()[0].Bytes; !bytes.Equal(got, append(marker, sent[first:]...)) || u.room != 0 {
			t.Fatalf("seed %d: it repeats other bytes than those from %d, or still counts %d", seed, first, u.room)
		}
	}
}

func TestDemandNeedsManyBytesOrOnTheOrderedLaneManyWrites(t *testing.T) {
	for _, c := range []struct {
		size    int
		ordered bool
		pause   time.Duration
		wanted  int
	}{
		{largeWrite - 1, false, 0, 0},
		{largeWrite, false, 0, 10},
		{largeWrite, false, time.Second, 0},
		{enoughBytes, false, time.Hour, 320},
		{1, true, 0, 2},
		{1, true, 50 * time.Millisecond, 2},
		{1, true, 100 * time.Millisecond, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var d demand
			wanted := 0
			for range 320 {
				if time.Sleep(c.pause); d.add(c.size, c.ordered) {
					wanted++
				}
			}
			if wanted != c.wanted {
				t.Errorf("%+v: a road was wanted %d times", c, wanted)
			}
		})
	}
}

func TestFailedRoadsAreTriedEverMoreRarely(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d demand
		tries := 0
		for range 3600 {
			if time.Sleep(time.Second); !d.resting() {
				tries++
				d.ended(0)
			}
		}
		if tries != 20 {
			t.Errorf("%d tries in an hour", tries)
		}
		if d.ended(demandPeriod); d.resting() {
			t.Error("it rests after a road that lasted")
		}
	})
}
