package status

import (
	"iter"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/frame"
)

// An Any is a detail of a gRPC status: a protobuf message and the URL of its type.
type Any struct {
	TypeURL string
	Value   []byte
}

// TypeHost starts the URL of almost every type.
const TypeHost = "type.googleapis.com/"

// Details travel as a mark: a list of fields in which each value follows its type's
// name, or its whole URL if that has another host.
const (
	detailName  = 1
	detailValue = 2
)

// A detailed adds details to an error's tree, and nothing to its text.
type detailed struct{ encoded string }

func (*detailed) Error() string { return "" }

var detailsMarker = Marker{
	Name: "google.rpc.Status.details",
	Find: func(err error) ([]byte, bool, error) {
		encoded := encodeDetails(Details(err))
		return encoded, encoded != nil, nil
	},
	Restore: func(value []byte) (error, error) { return &detailed{string(value)}, nil },
}

// Detailed returns an error with no text, which gives these details to one that wraps it first.
func Detailed(details []Any) error { return &detailed{string(encodeDetails(details))} }

func encodeDetails(details []Any) (encoded []byte) {
	for _, d := range details {
		encoded = frame.AppendBytes(frame.AppendBytes(encoded, detailName, strings.TrimPrefix(d.TypeURL, TypeHost)), detailValue, d.Value)
	}
	return encoded
}

// Details returns those of the outermost status in err that has any.
func Details(err error) (details []Any) {
	for err := range tree(err) {
		if d, ok := err.(*detailed); ok { //nolint:errorlint // this walks the tree itself
			details = d.decode()
		} else if s, ok := readGRPC(err); ok {
			details = s.details()
		}
		if details != nil {
			break
		}
	}
	return details
}

func (d *detailed) decode() (details []Any) {
	var url string
	// What precedes a malformed field is still good.
	_ = frame.Fields([]byte(d.encoded), func(f frame.Field) {
		switch f.Number {
		case detailName:
			if url = string(f.Bytes); !strings.Contains(url, "/") {
				url = TypeHost + url
			}
		case detailValue:
			details = append(details, Any{url, f.Bytes})
		}
	})
	return details
}

// tree yields err and all that it wraps, in the order of errors.As.
func tree(err error) iter.Seq[error] {
	return func(yield func(error) bool) { walk(err, yield) }
}

func walk(err error, yield func(error) bool) (more bool) {
	if err == nil {
		return true
	}
	if !yield(err) {
		return false
	}
	switch e := err.(type) { //nolint:errorlint // this walks the tree itself
	case interface{ Unwrap() error }:
		return walk(e.Unwrap(), yield)
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(e.Unwrap(), func(cause error) bool { return !walk(cause, yield) })
	}
	return true
}
