package stub

import (
	"runtime"
	"strings"

	"github.com/rpcgen/rpcgen/internal/catalog"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// MarkError makes [errors.Is] find value across the wire, under name.
func MarkError(name string, value error) {
	marker := status.ValueMarker(name, value)
	marker.Origin = callingPackage()
	status.AddMarker(marker)
}

// callingPackage returns the path of the package whose init called the caller.
func callingPackage() string {
	pc, _, _, _ := runtime.Caller(2)
	function := runtime.FuncForPC(pc).Name()
	folder := strings.LastIndexByte(function, '/') + 1
	name, _, _ := strings.Cut(function[folder:], ".")
	return function[:folder] + name
}

// DescribeError gives reflection the schema of the error type marked under name.
func DescribeError(name, schema string, forms ...Form) {
	catalog.DescribeError(name, schema, openForms(forms))
}

// MarkErrorType makes [errors.As] find an E across the wire, under name.
func MarkErrorType[E error](name string, codec wire.Codec[E]) {
	status.AddMarker(status.Marker{Name: name, Origin: callingPackage(), Type: markedType[E]{codec}})
}

type markedType[E error] struct{ codec wire.Codec[E] }

func (markedType[E]) Match(err error) (error, bool) {
	if e, ok := err.(E); ok { //nolint:errorlint // the engine walks the tree
		return e, true
	}
	if custom, ok := err.(interface{ As(any) bool }); ok {
		if e := new(E); custom.As(e) {
			return *e, true
		}
	}
	return nil, false
}

func (t markedType[E]) Encode(matched error, o wire.Options) ([]byte, error) {
	return t.codec.Append(nil, matched.(E), o) //nolint:errorlint // Match returned it
}

func (t markedType[E]) Decode(value []byte, o wire.Options) (restored, failure error) {
	return t.codec.Decode(value, o)
}

// AppendCause appends an error that a marked error wraps: its code, text and marks.
func AppendCause(e *wire.Encoder, b []byte, field wire.Field, cause error) []byte {
	b, mark := e.Open(b, field)
	if cause != nil {
		encoded := status.EncodeCause(cause, e.Nesting())
		e.Need(b, len(encoded))
		b = append(b, encoded...)
	}
	return e.Close(b, mark)
}

// ReadCause reads the current field into *p.
func ReadCause(d *wire.Decoder, p *error) {
	outer := d.Enter()
	*p = status.DecodeCause(d)
	d.Leave(outer, "")
}
