package status

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/runtime/wire"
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
	// Type stands in for Find and Restore if the value may have causes.
	Type MarkedType
}

// A MarkedType encodes the errors of one type.
type MarkedType interface {
	// Match returns err as that type, without looking at what it wraps.
	Match(err error) (matched error, ok bool)
	Encode(matched error, o wire.Options) ([]byte, error)
	Decode(value []byte, o wire.Options) (restored, failure error)
}

func (m Marker) restore(value []byte, n *wire.Nesting) (restored, failure error) {
	if m.Type == nil {
		return m.Restore(value)
	}
	if err := admit(n); err != nil {
		return nil, err
	}
	return m.Type.Decode(value, n.Options())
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
	detailsMarker,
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

// EncodePlain encodes one of the engine's own errors. It runs no user code.
func EncodePlain(code Code, text string, unstarted bool) []byte {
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

// Encode encodes a handler's error. Whether the call started is for the
// engine to say, never the error.
func Encode(err error, unstarted bool) []byte {
	return encodeNested(err, unstarted, new(wire.Nesting))
}

func encodeNested(err error, unstarted bool, n *wire.Nesting) []byte {
	w := markWriter{nesting: n, markers: allMarkers(), text: textOf(err), room: maxMarkBytes}
	for _, marker := range w.markers {
		if marker.Type != nil {
			continue
		}
		if value, found, failure := marker.Find(err); found {
			w.add(mark{marker.Name, marker.Origin, value}, failure)
		}
	}
	w.visit(err)
	for _, m := range w.arrived {
		w.add(m, nil)
	}
	b := EncodePlain(CodeOf(err), w.text, unstarted)
	for _, m := range w.marks {
		fields := frame.AppendBytes(frame.AppendBytes(nil, markName, m.name), markValue, m.value)
		b = frame.AppendBytes(b, statusMark, frame.AppendBytes(fields, markOrigin, m.origin))
	}
	return b
}

// A markWriter gathers the marks of one status.
type markWriter struct {
	nesting *wire.Nesting
	markers []Marker
	matched []int // indexes into markers

	marks, arrived []mark
	text           string
	room           int
}

func (w *markWriter) add(m mark, failure error) {
	size := len(m.name) + len(m.origin) + len(m.value)
	switch {
	case slices.ContainsFunc(w.marks, func(have mark) bool { return have.name == m.name && have.origin == m.origin }):
	case failure != nil:
		w.text += " (its " + m.name + " cannot be sent: " + failure.Error() + ")"
	case size > w.room || len(w.marks) == maxMarks:
		w.text += " (its " + m.name + " is over the size limit for errors)"
	default:
		w.marks, w.room = append(w.marks, m), w.room-size
	}
}

// visit adds the first error of each marked type, in the order of errors.As, so that the
// receiver's errors.As does not come upon a later one in the cause of another.
func (w *markWriter) visit(err error) {
	if err == nil {
		return
	}
	// The outermost status lists every mark, for peers that know only some of the types.
	// If causes did that too, a chain of them would double at each level.
	if w.addTypes(err) && w.nesting.Depth > 0 {
		return
	}
	if e, ok := err.(*Error); ok { //nolint:errorlint // this walks the tree itself
		w.arrived = append(w.arrived, e.marks...)
	}
	switch e := err.(type) { //nolint:errorlint // likewise
	case interface{ Unwrap() error }:
		w.visit(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range e.Unwrap() {
			w.visit(cause)
		}
	}
}

// addTypes adds err itself if its type is marked, and reports whether causes went with it.
func (w *markWriter) addTypes(err error) (withCauses bool) {
	for i, marker := range w.markers {
		if marker.Type == nil || slices.Contains(w.matched, i) {
			continue
		}
		matched, ok := marker.Type.Match(err)
		if !ok {
			continue
		}
		w.matched = append(w.matched, i)
		m, marks, causes := mark{name: marker.Name, origin: marker.Origin}, len(w.marks), w.nesting.Causes
		failure := admit(w.nesting)
		if failure == nil {
			m.value, failure = marker.Type.Encode(matched, w.nesting.Options())
		}
		w.add(m, failure)
		withCauses = withCauses || len(w.marks) > marks && w.nesting.Causes > causes
	}
	return withCauses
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

// Decode runs no user code, so it may be called with a lock held.
func Decode(status []byte) *Error {
	e, err := parseStatus(status)
	if err != nil {
		return Errorf(Internal, "the peer's error is unreadable: %w", err)
	}
	return e
}

func parseStatus(status []byte) (*Error, error) {
	e := &Error{Code: Unknown}
	err := frame.Fields(status, func(f frame.Field) {
		switch f.Number {
		case statusCode:
			if code := Code(f.Value); code != OK {
				e.Code = code
			}
		case statusText:
			e.Text = string(f.Bytes)
		case statusUnstarted:
			e.Unstarted = f.Value != 0
		case statusMark:
			if m, err := decodeMark(f.Bytes); err == nil && len(e.marks) < maxMarks {
				e.marks = append(e.marks, m)
			}
		}
	})
	return e, err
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

// RestoreMarks makes errors.Is and errors.As see a newly decoded error's marks.
// It runs users' decoders.
func (e *Error) RestoreMarks() { e.restoreNested(new(wire.Nesting)) }

// HasRawMarks reports whether RestoreMarks has anything to do.
func (e *Error) HasRawMarks() bool { return e.marks != nil && e.causes == nil }

func (e *Error) restoreNested(n *wire.Nesting) {
	for _, m := range e.marks {
		// The origin cannot be required, because packages move.
		exact := slices.ContainsFunc(allMarkers(), func(k Marker) bool { return k.Name == m.name && k.Origin == m.origin })
		for _, marker := range allMarkers() {
			if marker.Name != m.name || exact && marker.Origin != m.origin {
				continue
			}
			if restored, failure := marker.restore(m.value, n); failure != nil {
				e.Text += " (its " + m.name + " cannot be read: " + failure.Error() + ")"
			} else {
				e.causes = append(e.causes, restored)
			}
		}
	}
}

// Marks yields the name and encoding of each marked error that arrived in err.
func Marks(err error) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, m := range arrivedMarks(err) {
			if !yield(m.name, m.value) {
				return
			}
		}
	}
}
