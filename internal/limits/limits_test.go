package limits

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/internal/ring"
)

func TestHandlersFitAQuarterOfTheMemory(t *testing.T) {
	if l := (Limits{Memory: 1 << 20}).WithDefaults(); l.Handlers != 1024 || l.Message != 64<<20 {
		t.Errorf("the limits are %+v", l)
	}
}

type waiter struct {
	link  ring.Link[waiter]
	name  string
	takes bool
}

func TestRoomGoesToTheFirstWaiterThatTakesIt(t *testing.T) {
	h := Handlers[waiter]{Limit: 1}
	if !h.Claim() || h.Claim() {
		t.Fatal("the limit of one does not hold")
	}
	for _, w := range []*waiter{{name: "a"}, {name: "b", takes: true}, {name: "c", takes: true}} {
		h.Join(&w.link, w)
		h.Join(&w.link, w)
	}
	var offered string
	offer := func(w *waiter) bool {
		offered += w.name
		return w.takes
	}
	h.PassRoom(offer)
	h.Free()
	h.Reserve(1)
	h.PassRoom(offer)
	if offered != "" {
		t.Fatalf("%q was offered room that there is not", offered)
	}
	h.Reserve(-1)
	if h.PassRoom(offer); offered != "ab" {
		t.Errorf("the room was offered to %q", offered)
	}
}

func TestAFewHugeMessagesPassWithinTheBudget(t *testing.T) {
	transit := InTransit{Budget: new(1 << 30)}
	for range MinInTransit {
		if transit.Full() {
			t.Fatal("it is full too soon")
		}
		transit.Add(100 << 20)
	}
	if !transit.Full() || !transit.Remove(100<<20) {
		t.Error("the last message did not fill it")
	}
	if *transit.Budget = 1 << 20; !transit.Full() {
		t.Error("the budget does not count")
	}
}

func TestEachWaiterWakesTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		transit, passed := InTransit{Budget: new(10)}, 0
		transit.Add(11)
		for range 3 {
			go func() {
				mu.Lock()
				defer mu.Unlock()
				if transit.Await(t.Context(), &mu) == nil {
					passed++
				}
			}()
		}
		synctest.Wait()
		mu.Lock()
		early := passed
		transit.Remove(11)
		mu.Unlock()
		if synctest.Wait(); early != 0 || passed != 3 {
			t.Errorf("%d passed while it was full, and %d in all", early, passed)
		}
	})
}
