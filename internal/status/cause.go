package status

import (
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A cause is an error in a field of a marked error. It travels as a status, whose marks may have
// causes again. Past these limits a cause keeps its text, code and marked variables, but no marked types.
const (
	maxCauseDepth  = 32
	maxCauseValues = 4096
)

// errorSize is about what an Error, or one restored mark, takes besides its bytes.
const errorSize = 128

var (
	errCauseDepth  = fmt.Errorf("causes nest more than %d deep", maxCauseDepth)
	errCauseValues = fmt.Errorf("the causes hold more than %d marked errors", maxCauseValues)
)

// admit counts the value of a marked type against the limits.
func admit(n *wire.Nesting) error {
	switch {
	case n.Depth == 0:
		return nil
	case n.Depth > maxCauseDepth:
		return errCauseDepth
	case n.Values == maxCauseValues:
		return errCauseValues
	}
	n.Values++
	return nil
}

// EncodeCause returns the message of a cause that is not nil.
func EncodeCause(cause error, n *wire.Nesting) []byte {
	n.Causes++
	n.Depth++
	defer func() { n.Depth-- }()
	return encodeNested(cause, false, n)
}

// DecodeCause reads the rest of d's message as a cause. It returns nil for an empty one, or if d fails.
func DecodeCause(d *wire.Decoder) error {
	status := d.Rest()
	if len(status) == 0 {
		return nil
	}
	e, err := parseStatus(status)
	if err != nil {
		d.Fail(err)
		return nil
	}
	if !d.Charge(int64(len(status) + errorSize*(1+len(e.marks)))) {
		return nil
	}
	n := d.Nesting()
	n.Depth++
	defer func() { n.Depth-- }()
	e.Unstarted = false // that is said only of the call that failed
	e.restoreNested(n)
	return e
}
