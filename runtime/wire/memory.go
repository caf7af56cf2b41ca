package wire

import (
	"encoding/binary"
	"fmt"
	"unsafe"
)

// Two bytes of input can stand for a struct of any size, so every allocation
// that decoding makes is charged to a budget.

// maxOnStack is the largest copy of a value that a codec keeps on the stack,
// where recursion could repeat it ten thousand times.
const maxOnStack = 512

var errMemory = fmt.Errorf("%w: decoding it would take over %d times the size limit in memory", ErrTooLarge, memoryFactor)

// charge is Charge for n values of the given size.
func (d *Decoder) charge(n int, size uintptr) bool {
	return d.Charge(int64(n) * int64(min(size, formatMaxSize)))
}

// Charge accounts for memory that the caller is about to allocate. If it
// reports false the decoder has failed, and the caller must not allocate.
func (d *Decoder) Charge(bytes int64) bool {
	d.budget -= bytes
	return d.budget >= 0 || d.settle()
}

type estimate struct {
	charged int64
	exact   func() int64
	earlier *estimate
}

// ChargeAtMost is [Decoder.Charge] for a caller that has an upper bound at hand,
// and must work for the exact amount. The decoder asks for that only if the
// budget runs out. If the bound does not fit, it charges nothing and reports false.
func (d *Decoder) ChargeAtMost(bound int64, exact func() int64) bool {
	if bound > d.budget {
		return false
	}
	d.budget -= bound
	d.estimates = &estimate{bound, exact, d.estimates}
	return true
}

// settle corrects the estimates, and fails if the budget is still overdrawn.
func (d *Decoder) settle() bool {
	for ; d.estimates != nil; d.estimates = d.estimates.earlier {
		d.budget += d.estimates.charged - d.estimates.exact()
	}
	if d.budget < 0 {
		d.Fail(errMemory)
	}
	return d.budget >= 0
}

// MemoryLeft returns how many bytes [Decoder.Charge] would still allow.
func (d *Decoder) MemoryLeft() int64 { return d.budget }

// New returns *p, after pointing it at a new zero value if it was nil.
func New[P ~*T, T any](d *Decoder, p *P) *T {
	if *p == nil {
		d.charge(1, unsafe.Sizeof(**p))
		*p = new(T)
	}
	return *p
}

// Add appends a zero element to s for the current field, and returns its
// address.
func Add[S ~[]E, E any](d *Decoder, s *S) *E {
	n := len(*s)
	if n == cap(*s) && !reserve(d, s, d.run()) {
		return new(E)
	}
	*s = (*s)[:n+1]
	return &(*s)[n]
}

// reserve makes room in s for n more elements: exactly that the first time,
// and at least double after, so that a list sent in pieces takes linear time.
func reserve[S ~[]E, E any](d *Decoder, s *S, n int) bool {
	if n <= cap(*s)-len(*s) {
		return true
	}
	size := len(*s) + max(n, len(*s))
	if !d.charge(size, unsafe.Sizeof((*s)[0])) {
		return false
	}
	grown := make(S, len(*s), size)
	copy(grown, *s)
	*s = grown
	return true
}

// run counts the current field and the repetitions that follow it directly.
func (d *Decoder) run() int {
	n := 1
	if !d.is(typeBytes) {
		return n
	}
	for b := d.buf[d.pos:]; ; n++ {
		size, width := binary.Uvarint(b)
		if width <= 0 || size >= uint64(len(b)-width) {
			return n
		}
		b = b[width+int(size):]
		tag, width := binary.Uvarint(b)
		if tag != uint64(d.tag) {
			return n
		}
		b = b[width:]
	}
}

// extend appends n zero elements to s and returns them, or none if it fails.
func extend[S ~[]E, E any](d *Decoder, s *S, n int) []E {
	if !reserve(d, s, n) {
		return nil
	}
	start := len(*s)
	*s = (*s)[:start+n]
	return (*s)[start:]
}
