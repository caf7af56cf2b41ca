package loop

// Derive returns a variable whose value compute works out from other Observables,
// derived ones included. Compute reads them with [Observable.Read], and the variable
// follows those that it read last time. Set on the variable panics.
//
// Get and Watch bring the value up to date when they are called for it, which takes
// time in proportion to the variables that it depends on. Compute runs then, on the
// reader's fiber or goroutine, if one of those has been set. Each variable is read once
// for the whole result, so two paths from one variable never show different values of it.
//
// Compute must not wait or have effects, and several readers may run it at once. The
// inputs do not refer to the variable, so there is nothing to close.
func Derive[T any](compute func(in *Inputs) T) *Observable[T] {
	if compute == nil {
		panic("loop: Derive with a nil function")
	}
	return &Observable[T]{compute: compute}
}

// Inputs notes what one call of a function given to [Derive] reads. It is valid only during that call.
type Inputs struct {
	snapshot *snapshot
	read     []sighting
}

// Read returns the variable's value to a function given to [Derive], and makes the
// derived variable follow this one, which Get does not.
func (o *Observable[T]) Read(in *Inputs) T {
	if in.snapshot == nil {
		panic("loop: Read outside the function given to Derive")
	}
	r := in.snapshot.of(o)
	in.read = append(in.read, sighting{o, r.version})
	return *r.value.(*T)
}

// A variable is an *Observable of any type.
type variable interface {
	evaluate(*snapshot) reading
	// notify calls wake once the version is no longer the given one, unless stop is called first.
	notify(version uint64, wake func()) (stop func())
}

// A sighting is a variable, with the version that it had.
type sighting struct {
	variable
	version uint64
}

type reading struct {
	value   any // a pointer to the variable's type, or nil while that is being computed
	version uint64
}

// A snapshot has one reading of each variable that a Get depends on.
type snapshot struct {
	readings map[variable]reading
	roots    []sighting // of the variables that are not derived
}

func (s *snapshot) of(v variable) reading {
	r, seen := s.readings[v]
	if !seen {
		s.readings[v] = reading{}
		r = v.evaluate(s)
		s.readings[v] = r
	} else if r.value == nil {
		panic("loop: a derived variable depends on itself")
	}
	return r
}

// confirms stops at the first change, because compute may no longer read the later inputs.
func (s *snapshot) confirms(inputs []sighting) bool {
	for _, input := range inputs {
		if s.of(input.variable).version != input.version {
			return false
		}
	}
	return true
}

func (o *Observable[T]) evaluate(s *snapshot) reading {
	o.mu.Lock()
	value, version, inputs := o.value, o.version, o.inputs
	o.mu.Unlock()
	if o.compute == nil {
		s.roots = append(s.roots, sighting{o, version})
	} else if version == 0 || !s.confirms(inputs) {
		in := &Inputs{s, make([]sighting, 0, len(inputs))}
		value, in.snapshot = o.compute(in), nil
		// This may replace a newer result. The next reader then finds it out of date.
		o.mu.Lock()
		o.version++
		o.value, o.inputs, version = value, in.read, o.version
		o.mu.Unlock()
	}
	return reading{&value, version}
}
