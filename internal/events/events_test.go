package events

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestThePoolAgreesWithASortedList(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	rapid.Check(t, func(t *rapid.T) {
		order, size := Order(rapid.IntRange(0, 2).Draw(t, "order")), rapid.IntRange(1, 6).Draw(t, "size")
		kept := rapid.Bool().Draw(t, "kept")
		in := NewInbox(Spec{PoolOrder: order, PoolSize: size}, kept, nil)
		var waiting, chosen []Event
		var lastID, lost uint64
		var handles []Event
		slots := map[uint64]Ticket{}
		sort := func() {
			slices.SortFunc(waiting, func(a, b Event) int {
				return [...]int{cmp.Compare(a.ID, b.ID), cmp.Compare(b.ID, a.ID), cmp.Or(b.Priority-a.Priority, cmp.Compare(a.ID, b.ID))}[order]
			})
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				lastID++
				e := Event{ID: lastID, Priority: rapid.IntRange(-1, 2).Draw(t, "priority")}
				in.Put(e)
				waiting = append(waiting, e)
				if sort(); !kept && len(waiting) > size {
					waiting, lost = waiting[:len(waiting)-1], lost+1
				}
			},
			"choose": func(t *rapid.T) {
				var got, want Event
				slot, loss, _ := in.Choose(ended, &got)
				if lost == 0 && len(waiting) > 0 {
					want, waiting = waiting[0], waiting[1:]
					if handles, slots[want.ID] = append(handles, want), slot; kept {
						chosen = append(chosen, want)
					}
				}
				if got.ID != want.ID || got.Redelivered != want.Redelivered || loss.Count != lost {
					t.Fatalf("got %v and %d lost, want %v and %d", got, loss.Count, want, lost)
				}
				lost = 0
			},
			"acknowledge": func(t *rapid.T) {
				if len(handles) > 0 {
					id := rapid.SampledFrom(handles).Draw(t, "event").ID
					in.Ack(slots[id])
					same := func(e Event) bool { return e.ID == id }
					waiting, chosen = slices.DeleteFunc(waiting, same), slices.DeleteFunc(chosen, same)
				}
			},
			"reoffer": func(*rapid.T) {
				in.Reoffer()
				for _, e := range chosen {
					e.Redelivered = true
					waiting = append(waiting, e)
				}
				chosen = nil
				sort()
			},
			"": func(t *rapid.T) {
				if in.Len() != len(waiting)+len(chosen) {
					t.Fatalf("the pool holds %d, want %d", in.Len(), len(waiting)+len(chosen))
				}
			},
		})
	})
}

func TestEventsThatStayDoNotKeepTheirBatchesAlive(t *testing.T) {
	in := NewInbox(Spec{PoolOrder: Stack, PoolSize: 1000}, false, nil)
	var e Event
	for i := range uint64(100) {
		batch := make([]byte, 1<<20)
		batch[0] = byte(i)
		in.Put(Event{ID: 2*i + 1, Data: batch[:1]}, Event{ID: 2*i + 2, Data: batch[1:]})
		slot, _, _ := in.Choose(t.Context(), &e)
		in.Ack(slot)
	}
	runtime.GC()
	var memory runtime.MemStats
	if runtime.ReadMemStats(&memory); memory.HeapAlloc > 30<<20 {
		t.Errorf("100 bytes of events keep %d MiB alive", memory.HeapAlloc>>20)
	}
	for want := 99; want >= 0; want-- {
		if _, _, err := in.Choose(t.Context(), &e); err != nil || !slices.Equal(e.Data, []byte{byte(want)}) {
			t.Fatalf("got %v, %v, want [%d]", e.Data, err, want)
		}
	}
}

func TestAPoolIsBoundedInBytes(t *testing.T) {
	in, data := NewInbox(Spec{PoolSize: 1000}, false, nil), make([]byte, MaxEvent)
	for id := range uint64(70) {
		in.Put(Event{ID: id + 1, Data: data})
	}
	if in.Len() != 64 || in.Untold().Count != 6 {
		t.Errorf("it holds %d events of 1 MiB, and has lost %d", in.Len(), in.Untold().Count)
	}
}

func TestNumbersInEveryEncoding(t *testing.T) {
	minusTwo := uint64(1<<64 - 2)
	for _, test := range []struct {
		message  string
		encoding Encoding
		want     uint64
	}{
		{"\x08\x03", Zigzag, minusTwo},
		{"\x0d\xfe\xff\xff\xff", Signed, minusTwo},
		{"\x0d\xfe\xff\xff\xff", Unsigned, 1<<32 - 2},
		{"\x09\xfe\xff\xff\xff\xff\xff\xff\xff", Signed, minusTwo},
		{"\x08\x01\x08\x02", Unsigned, 2},
	} {
		if !(Filter{{Op: Equal, Path: []uint32{1}, Encoding: test.encoding, Number: test.want}}).Match([]byte(test.message)) {
			t.Errorf("%q is not read as %d", test.message, test.want)
		}
	}
}

// Filters and messages both come from the network.
func FuzzFilter(f *testing.F) {
	f.Add([]byte{byte(Any), 2, 0, byte(Less), 0, byte(Signed), byte(HasPrefix), 0, byte(Bytes)}, []byte("\x0a\x02\x10\x01"))
	f.Add([]byte{byte(All), 2, 0, byte(Equal), 0, byte(Float)}, []byte("\x0a\x7f"))
	f.Add([]byte{byte(Equal), 0, byte(Float)}, []byte("\x0a\x03\x15\x01\x02"))
	f.Fuzz(func(t *testing.T, terms, message []byte) {
		negated := Filter{{Op: None, Operands: 1}}
		for ; len(terms) >= 3; terms = terms[3:] {
			negated = append(negated, Term{Op: Op(terms[0]), Operands: int(int8(terms[1])), Encoding: Encoding(terms[2]), Path: []uint32{1, 2}})
		}
		if negated.Check() == nil && negated.Match(message) == negated[1:].Match(message) {
			t.Errorf("%v agrees with its negation", negated[1:])
		}
	})
}
