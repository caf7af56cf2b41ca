package loop

import (
	"slices"
	"sync/atomic"
)

// sets counts the calls of Set on all Observables. While it stands still, a derived value that has been
// checked needs no second check, so that reading each of a long chain does not take quadratic time.
var sets atomic.Uint64

// A variable is an *Observable of any type.
type variable interface {
	evaluate(*snapshot) *reading
	// notify calls wake once a root's reading is out of date, unless stop is called first.
	notify(seen *reading, wake func()) (stop func())
}

// A reading is a value that a variable has had, and the readings that it came from.
type reading struct {
	of      variable
	value   any  // a pointer to the variable's type
	root    bool // the variable is not derived
	inputs  []*reading
	checked atomic.Uint64 // the last epoch in which it was known to be up to date
}

// A snapshot has one reading of each variable that a result depends on.
type snapshot struct {
	epoch    uint64
	readings map[variable]*reading // nil for one that is being computed
	trusted  []*reading            // those whose inputs may be missing from readings
}

// epoch is never zero.
func epoch() uint64 { return sets.Load() + 1 }

func newSnapshot() *snapshot { return &snapshot{epoch: epoch(), readings: map[variable]*reading{}} }

func (s *snapshot) of(v variable) *reading {
	r, seen := s.readings[v]
	if seen && r == nil {
		panic("loop: a derived variable depends on itself")
	}
	if seen {
		return r
	}
	s.readings[v] = nil
	if r = v.evaluate(s); epoch() != s.epoch {
		s.pinTrusted() // r may be newer than what they came from
	}
	s.add(r)
	return s.readings[v]
}

// add reports false if the snapshot has a reading of that variable already.
func (s *snapshot) add(r *reading) bool {
	if s.readings[r.of] != nil {
		return false
	}
	s.readings[r.of] = r
	return true
}

// trusts reports that nothing has been set since r was checked.
func (s *snapshot) trusts(r *reading) bool {
	if r.checked.Load() != s.epoch || epoch() != s.epoch {
		return false
	}
	s.trusted = append(s.trusted, r)
	return true
}

// vouchFor lets others trust r, unless something was set while it was checked.
func (s *snapshot) vouchFor(r *reading) {
	if epoch() == s.epoch {
		r.checked.Store(s.epoch)
	}
}

// pinTrusted adds all that the trusted readings came from, and returns those and these.
func (s *snapshot) pinTrusted() (pinned []*reading) {
	for i := 0; i < len(s.trusted); i++ {
		for _, input := range s.trusted[i].inputs {
			if s.add(input) {
				s.trusted = append(s.trusted, input)
			}
		}
	}
	pinned, s.trusted = s.trusted, nil
	return pinned
}

// roots returns the readings that r came from in the end.
func (r *reading) roots() []*reading {
	s := newSnapshot()
	s.trusted = []*reading{r}
	return slices.DeleteFunc(s.pinTrusted(), func(r *reading) bool { return !r.root })
}

// confirms reports that r's inputs are unchanged. It stops at the first
// change, because the later inputs may no longer be read.
func (s *snapshot) confirms(r *reading) bool {
	for _, input := range r.inputs {
		if s.of(input.of) != input {
			return false
		}
	}
	return true
}
