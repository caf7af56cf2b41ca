package events

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/rpcgen/rpcgen/internal/protofield"
)

// The limits of a filter.
const (
	MaxTerms = 256
	MaxPath  = 16
	MaxText  = 1024
)

// A Filter is a condition on an encoded value, as terms in prefix order. An
// empty one holds for every value.
type Filter []Term

// A Term combines the terms after it, or compares a field with a constant.
type Term struct {
	Op Op
	// Operands is how many conditions All, Any or None combines.
	Operands int
	// Path is the field numbers that lead to the field.
	Path     []uint32
	Encoding Encoding
	// The constant is Text for Bytes, and else Number: an int64, a uint64 or the bits of a float64.
	// For Time, Number has the seconds, and Text the nanoseconds as a varint.
	Number uint64
	Text   []byte
}

// An Op is what a term does. The numbers are part of the protocol.
type Op uint8

// The operations.
const (
	All Op = iota + 1
	Any
	None
	Equal
	NotEqual
	Less
	AtMost
	Greater
	AtLeast
	HasPrefix
)

// An Encoding says how a field is read. The numbers are part of the protocol.
type Encoding uint8

// The encodings. Those of integers hold for varints and for fixed widths alike.
const (
	Signed Encoding = iota + 1
	Unsigned
	Zigzag
	Float
	Bytes
	// Time is a message of Unix seconds and nanoseconds, and the zero time.Time if it is absent.
	Time
)

// Check returns an error unless the filter is safe to use.
func (f Filter) Check() error {
	if len(f) > MaxTerms {
		return invalid("the filter has more than %d terms", MaxTerms)
	}
	missing := min(len(f), 1)
	for _, t := range f {
		combines := t.Op >= All && t.Op <= None
		switch {
		case len(t.Text) > MaxText:
			return invalid("the filter compares with a text of %d bytes, and the limit is %d", len(t.Text), MaxText)
		case len(t.Path) > MaxPath:
			return invalid("%w", errTooDeep)
		case missing == 0, t.Operands < 0, t.Operands > len(f),
			!combines && (t.Op < Equal || t.Op > HasPrefix || t.Operands != 0 || len(t.Path) == 0 || t.Encoding < Signed || t.Encoding > Time):
			return errMalformed
		}
		missing += t.Operands - 1
	}
	if missing != 0 {
		return errMalformed
	}
	return nil
}

var (
	errMalformed = invalid("the filter is malformed, or uses an operation that is not known here")
	errTooDeep   = fmt.Errorf("a filter's field is nested more than %d deep", MaxPath)
)

// Match reports whether the filter, which has passed Check, holds for a
// message. A field that is absent or cannot be read counts as zero.
func (f Filter) Match(message []byte) bool {
	if len(f) == 0 {
		return true
	}
	holds, _ := f.first(message)
	return holds
}

// first evaluates the condition that f starts with, and returns the terms after it.
func (f Filter) first(message []byte) (holds bool, rest Filter) {
	t, rest := &f[0], f[1:]
	if t.Op > None {
		return t.compare(protofield.Last(message, t.Path...)), rest
	}
	held := 0
	for range t.Operands {
		if holds, rest = rest.first(message); holds {
			held++
		}
	}
	return t.Op == All && held == t.Operands || t.Op == Any && held > 0 || t.Op == None && held == 0, rest
}

func (t *Term) compare(f protofield.Field) bool {
	var order int
	switch t.Encoding {
	case Bytes:
		if t.Op == HasPrefix {
			return bytes.HasPrefix(f.Data, t.Text)
		}
		order = bytes.Compare(f.Data, t.Text)
	case Time:
		seconds := time.Time{}.Unix()
		if f.Number != 0 {
			seconds = int64(protofield.Last(f.Data, 1).Bits)
		}
		nanos, _ := binary.Uvarint(t.Text)
		order = cmp.Or(cmp.Compare(seconds, int64(t.Number)), cmp.Compare(protofield.Last(f.Data, 2).Bits, nanos))
	case Unsigned:
		order = cmp.Compare(f.Bits, t.Number)
	case Float:
		have, want := math.Float64frombits(number(f, Float)), math.Float64frombits(t.Number)
		if math.IsNaN(have) || math.IsNaN(want) {
			return t.Op == NotEqual
		}
		order = cmp.Compare(have, want)
	default:
		order = cmp.Compare(int64(number(f, t.Encoding)), int64(t.Number))
	}
	switch t.Op {
	case Equal:
		return order == 0
	case NotEqual:
		return order != 0
	case Less:
		return order < 0
	case AtMost:
		return order <= 0
	case Greater:
		return order > 0
	default:
		return order >= 0
	}
}

// number returns a numeric field in the form of Term.Number.
func number(f protofield.Field, e Encoding) uint64 {
	switch {
	case e == Zigzag:
		return uint64(f.Signed())
	case e == Signed && f.Type == protofield.Fixed32:
		return uint64(int32(f.Bits))
	case e == Float && f.Type == protofield.Fixed32:
		return math.Float64bits(float64(math.Float32frombits(uint32(f.Bits))))
	}
	return f.Bits
}
