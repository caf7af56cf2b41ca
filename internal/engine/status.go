package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/frame"
)

// The fields of a status, which is an error on the wire, and of its marks.
const (
	statusCode = iota + 1
	statusText
	statusUnstarted
	statusMark

	markName   = 1
	markValue  = 2
	markOrigin = 3
)

const (
	maxErrorText = 64 << 10
	maxMarks     = 64
	maxMarkBytes = 1 << 20
)

// A mark is a marked error variable or type that an error holds.
type mark struct {
	name, origin string
	value        []byte
}

// A Marker carries one marked variable or type across the wire.
type Marker struct {
	Name string
	// Origin, the Go package's path, tells apart markers that have one name.
	Origin string
	// Find returns the encoding of the marked error that err holds, if any.
	Find func(err error) (value []byte, found bool, failure error)
	// Restore is the reverse.
	Restore func(value []byte) (restored, failure error)
}

// ValueMarker returns the Marker of an error variable.
func ValueMarker(name string, value error) Marker {
	return Marker{
		Name:    name,
		Find:    func(err error) ([]byte, bool, error) { return nil, errors.Is(err, value), nil },
		Restore: func([]byte) (error, error) { return value, nil },
	}
}

var markers = struct {
	sync.RWMutex
	all []Marker
}{all: []Marker{
	ValueMarker("context.Canceled", context.Canceled),
	ValueMarker("context.DeadlineExceeded", context.DeadlineExceeded),
}}

// AddMarker is called while packages initialize.
func AddMarker(m Marker) {
	markers.Lock()
	defer markers.Unlock()
	markers.all = append(markers.all, m)
}

func allMarkers() []Marker {
	markers.RLock()
	defer markers.RUnlock()
	return markers.all
}

// plainStatus encodes one of the engine's own errors. It runs no user code.
func plainStatus(code Code, text string, unstarted bool) []byte {
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "... (cut)"
	}
	b := frame.AppendNumber(nil, statusCode, uint64(code))
	b = frame.AppendBytes(b, statusText, text)
	if unstarted {
		b = frame.AppendNumber(b, statusUnstarted, 1)
	}
	return b
}

// encodeStatus encodes a handler's error. Whether the call started is for the
// engine to say, never the error.
func encodeStatus(err error, unstarted bool) []byte {
	var (
		marks []mark
		text  = err.Error()
		room  = maxMarkBytes
	)
	add := func(m mark, failure error) {
		switch {
		case slices.ContainsFunc(marks, func(have mark) bool { return have.name == m.name && have.origin == m.origin }):
		case failure != nil:
			text += " (its " + m.name + " cannot be sent: " + failure.Error() + ")"
		case len(m.name)+len(m.origin)+len(m.value) > room || len(marks) == maxMarks:
			text += " (its " + m.name + " is over the size limit for errors)"
		default:
			marks, room = append(marks, m), room-len(m.name)-len(m.origin)-len(m.value)
		}
	}
	for _, marker := range allMarkers() {
		if value, found, failure := marker.Find(err); found {
			add(mark{marker.Name, marker.Origin, value}, failure)
		}
	}
	for _, m := range arrivedMarks(err) {
		add(m, nil)
	}
	b := plainStatus(CodeOf(err), text, unstarted)
	for _, m := range marks {
		fields := frame.AppendBytes(frame.AppendBytes(nil, markName, m.name), markValue, m.value)
		b = frame.AppendBytes(b, statusMark, frame.AppendBytes(fields, markOrigin, m.origin))
	}
	return b
}

// arrivedMarks collects the marks of the remote errors that err wraps.
func arrivedMarks(err error) (marks []mark) {
	if e, ok := err.(*Error); ok && e.marks != nil { //nolint:errorlint // this walks the tree itself
		return e.marks
	}
	switch e := err.(type) { //nolint:errorlint // likewise
	case interface{ Unwrap() error }:
		return arrivedMarks(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range e.Unwrap() {
			marks = append(marks, arrivedMarks(cause)...)
		}
	}
	return marks
}

// decodeStatus runs no user code, so it may be called with a link locked.
func decodeStatus(status []byte) *Error {
	e := &Error{code: Unknown}
	err := frame.Fields(status, func(f frame.Field) {
		switch f.Number {
		case statusCode:
			if code := Code(f.Value); code != OK {
				e.code = code
			}
		case statusText:
			e.text = string(f.Bytes)
		case statusUnstarted:
			e.unstarted = f.Value != 0
		case statusMark:
			if m, err := decodeMark(f.Bytes); err == nil && len(e.marks) < maxMarks {
				e.marks = append(e.marks, m)
			}
		}
	})
	if err != nil {
		return Errorf(Internal, "the peer's error is unreadable: %w", err)
	}
	return e
}

func decodeMark(b []byte) (m mark, err error) {
	err = frame.Fields(b, func(f frame.Field) {
		switch f.Number {
		case markName:
			m.name = string(f.Bytes)
		case markOrigin:
			m.origin = string(f.Bytes)
		case markValue:
			m.value = bytes.Clone(f.Bytes)
		}
	})
	return m, err
}

// restoreMarks makes errors.Is and errors.As see a newly decoded error's marks.
func (e *Error) restoreMarks(n *Node) {
	defer n.survive("decoding an error")
	for _, m := range e.marks {
		// The origin cannot be required, because packages move.
		exact := slices.ContainsFunc(allMarkers(), func(k Marker) bool { return k.Name == m.name && k.Origin == m.origin })
		for _, marker := range allMarkers() {
			if marker.Name != m.name || exact && marker.Origin != m.origin {
				continue
			}
			if restored, failure := marker.Restore(m.value); failure != nil {
				e.text += " (its " + m.name + " cannot be read: " + failure.Error() + ")"
			} else {
				e.causes = append(e.causes, restored)
			}
		}
	}
}
