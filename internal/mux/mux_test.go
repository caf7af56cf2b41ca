package mux

import (
	"bytes"
	"slices"
	"testing"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
)

func share() *buffer.Share { return new((&buffer.Memory{Limit: 1 << 30}).Share()) }

func TestFarShorterMessagesTakeTurnsWithinTheBudgetAndArriveWhole(t *testing.T) {
	sizes := map[uint64]int{1: 3 * frame.PartSize, 3: frame.PartSize + 1, 5: 10, 7: 2 * frame.PartSize}
	for budget, want := range map[int][]uint64{1 << 20: {1, 3, 5, 1, 3, 1, 7, 7}, 3 * frame.PartSize: {1, 5, 1, 1, 3, 3, 7, 7}} {
		removed := 0
		q := BulkQueue{Memory: share(), Budget: budget, Removed: func(_ *Flow, _ frame.Kind, weight int) { removed += weight }}
		for _, id := range []uint64{1, 3, 5, 7} {
			q.SendLarge(q.Open(id), frame.Frame{Kind: frame.Reply, ID: id}, buffer.Of(bytes.Repeat([]byte{byte(id)}, sizes[id])), sizes[id])
		}
		var lane bytes.Buffer
		for !q.Empty() {
			lane.Write(q.Gather(nil).Join()[0].Bytes)
		}

		a, frames := Assembler{Memory: share(), MaxMessage: 1 << 20}, frame.NewReader(&lane)
		var order []uint64
		for f := new(frame.Frame); frames.Read(f) == nil; order = append(order, f.ID) {
			if f.Kind == frame.Part {
				if noRoom, err := a.Add(f); noRoom != nil || err != nil {
					t.Fatal(noRoom, err)
				}
			} else if got, err := a.Finish(f, nil); err != nil || !bytes.Equal(got.Data(), bytes.Repeat([]byte{byte(f.ID)}, sizes[f.ID])) {
				t.Errorf("message %d has %d bytes: %v", f.ID, got.Size(), err)
			}
		}
		if !slices.Equal(order, want) || removed != 6*frame.PartSize+11 || q.Memory.Held()+a.Memory.Held() != 0 {
			t.Errorf("with a budget of %d, the frames were of %v; %d bytes were removed, and %d and %d are held", budget, order, removed, q.Memory.Held(), a.Memory.Held())
		}
	}
}

func TestAMessageMustHaveItsDeclaredSize(t *testing.T) {
	for name, c := range map[string]struct{ declared, first, last int }{"over the limit": {101, 1, 100}, "short": {10, 4, 5}, "long": {10, 4, 7}} {
		a := Assembler{Memory: share(), MaxMessage: 100}
		_, err := a.Add(&frame.Frame{Size: uint64(c.declared), Payload: make([]byte, c.first)})
		if err == nil {
			_, err = a.Finish(&frame.Frame{Payload: make([]byte, c.last)}, nil)
		}
		if err == nil {
			t.Errorf("a message that is %s was accepted", name)
		}
	}
}

func TestADrainTakesEachStepOnceAndInOrder(t *testing.T) {
	var leaver, other Drain
	expect := func(d *Drain, calls Calls, want [3]bool) {
		t.Helper()
		if started, bye, hangUp := d.Advance(calls); [3]bool{started, bye, hangUp} != want {
			t.Errorf("with %+v: Started %v, Bye %v, hang up %v", calls, started, bye, hangUp)
		}
	}
	if leaver.Leave(); !leaver.AskToGo() || leaver.AskToGo() || !other.Receive(frame.Away) || other.Receive(frame.Away) {
		t.Error("Away must count once")
	}
	expect(&leaver, Calls{}, [3]bool{})
	leaver.Receive(frame.Last)
	expect(&leaver, Calls{Unstarted: true, Any: true}, [3]bool{})
	expect(&leaver, Calls{Any: true}, [3]bool{0: true})
	expect(&leaver, Calls{}, [3]bool{1: true})
	expect(&leaver, Calls{}, [3]bool{})
	other.Receive(frame.Bye)
	expect(&other, Calls{Any: true, Sent: true}, [3]bool{})
	expect(&other, Calls{}, [3]bool{2: true})
}

func TestTheBatchingRules(t *testing.T) {
	now := int64(1)
	b := Batcher{Clock: func() int64 { return now }, Push: true}
	if wake, _ := b.Queued(1, 10, 1); !wake || b.ShouldYield() {
		t.Error("a lone call must be written at once")
	}

	b.Woke()
	b.Woke()
	if wake, _ := b.Queued(1, 10, 2); wake || b.Resumed() || !b.Resumed() {
		t.Error("a write must wait for the last woken caller")
	}
	for range clockEvery + 1 {
		b.Woke()
	}
	b.Queued(1, 10, 5)
	if now += int64(maxHeldTime) + 1; !b.Resumed() {
		t.Error("a write must not be held for long")
	}

	b.SetCalls(100)
	if _, yield := b.Queued(49, 490, 100); yield || !b.ShouldYield() {
		t.Error("under half of the calls, the writer must wait for more")
	}
	if _, yield := b.Queued(50, 500, 100); !yield || b.ShouldYield() {
		t.Error("at half of the calls, the sender must yield to the writer")
	}
}

func TestAGrowingMessageCopiesLittleAndReservesInStepWithItsBytes(t *testing.T) {
	for size := frame.PartSize + 1; size < 64<<20; size += size/3 + 1 {
		p, copied := partial{data: buffer.New(size), size: size}, 0
		for have := 0; have < size; have = p.data.Size() {
			part := min(frame.PartSize, size-have)
			if room := p.roomFor(part); room != p.room {
				copied, p.room = copied+have, room
			}
			if p.data.Bytes = p.data.Bytes[:have+part]; p.room > growth*p.data.Size() || p.room > size {
				t.Fatalf("%d of %d bytes reserve %d", p.data.Size(), size, p.room)
			}
		}
		if copied > size/6 {
			t.Fatalf("a message of %d bytes had %d copied", size, copied)
		}
	}
}
