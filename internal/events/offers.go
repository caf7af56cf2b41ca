package events

import (
	"cmp"
	"slices"
	"sync/atomic"
)

// An offer stands for a waiting event before a subscriber's rule, which runs without the pool's lock.
type offer struct {
	serial   uint64
	priority int
	slot     Slot
	gone     atomic.Bool
	value    atomic.Value // a pointer to the decoded event, once a rule has needed it
}

// offers lists the waiting events in the order that they came, among some that are gone.
// A part of the list is never overwritten, so it can be read without the lock.
type offers struct {
	list   []*offer
	serial uint64
	// waste counts the offers that are gone, once for going and once each time that a rule has passed them.
	waste int
}

func (o *offers) add(s Slot, priority int) *offer {
	o.serial++
	o.list = append(o.list, &offer{serial: o.serial, priority: priority, slot: s})
	return o.list[len(o.list)-1]
}

func (o *offers) withdraw(gone *offer) {
	gone.gone.Store(true)
	for len(o.list) > 0 && o.list[0].gone.Load() {
		o.list = o.list[1:]
	}
	o.addWaste(1)
}

func (o *offers) addWaste(n int) {
	if o.waste += n; o.waste > len(o.list)/2 {
		o.list, o.waste = slices.DeleteFunc(slices.Clone(o.list), func(f *offer) bool { return f.gone.Load() }), 0
	}
}

// after returns the offers that came after the one with that serial.
func (o *offers) after(serial uint64) []*offer {
	i, _ := slices.BinarySearchFunc(o.list, serial+1, func(f *offer, serial uint64) int { return cmp.Compare(f.serial, serial) })
	return o.list[i:]
}
