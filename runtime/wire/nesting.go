package wire

// A Nesting counts the errors that a marked error wraps. Each is encoded as a message of
// its own, so the limits on one message would not bound them. It is for package stub.
type Nesting struct {
	Depth  int // of the cause at hand
	Causes int // encoded so far
	Values int // of marked types within causes
}

// Nesting returns the count that the message shares with those around it.
func (e *Encoder) Nesting() *Nesting {
	if e.nesting == nil {
		e.nesting = new(Nesting)
	}
	return e.nesting
}

// Nesting is like [Encoder.Nesting].
func (d *Decoder) Nesting() *Nesting {
	if d.nesting == nil {
		d.nesting = new(Nesting)
	}
	return d.nesting
}

// Options returns the options for the value of a marked error that n counts.
func (n *Nesting) Options() Options {
	const maxNestedSize = 1 << 20
	o := Options{Stable: true, nesting: n}
	if n.Depth > 0 {
		o.MaxSize = maxNestedSize
	}
	return o
}
