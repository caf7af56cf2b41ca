package loop

// Derive returns a variable whose value compute works out from other Observables,
// derived ones included. Compute reads them with [Observable.Read], and the variable
// follows those that it read last time. Set on the variable panics.
//
// Get and Watch bring the value up to date, in at most one step for each variable that it
// depends on. Compute runs then, on the reader's fiber or goroutine, if one of those has
// been set. Two paths from one variable never show different values of it in one result.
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
	read     []*reading
}

// Read returns the variable's value to a function given to [Derive], and makes the
// derived variable follow this one, which Get does not.
func (o *Observable[T]) Read(in *Inputs) T {
	if in.snapshot == nil {
		panic("loop: Read outside the function given to Derive")
	}
	r := in.snapshot.of(o)
	in.read = append(in.read, r)
	return *r.value.(*T)
}

func (o *Observable[T]) derive(s *snapshot) *reading {
	r := o.latest.Load()
	if r != nil && s.trusts(r) {
		return r
	}
	if r == nil || !s.confirms(r) {
		in := &Inputs{snapshot: s}
		value := o.compute(in)
		in.snapshot = nil
		// This may replace a newer result. The next reader then finds it out of date.
		r = &reading{of: o, value: &value, inputs: in.read}
		o.latest.Store(r)
	}
	s.vouchFor(r)
	return r
}
