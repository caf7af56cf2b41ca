package stub

import (
	"errors"
	"runtime"
	"strings"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// MarkError makes [errors.Is] find value across the wire, under name.
func MarkError(name string, value error) {
	marker := engine.ValueMarker(name, value)
	marker.Origin = callingPackage()
	engine.AddMarker(marker)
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
	engine.DescribeError(name, schema, openForms(forms))
}

// MarkErrorType makes [errors.As] find an E across the wire, under name.
func MarkErrorType[E error](name string, codec wire.Codec[E]) {
	engine.AddMarker(engine.Marker{
		Name:   name,
		Origin: callingPackage(),
		Find: func(err error) ([]byte, bool, error) {
			found, ok := errors.AsType[E](err)
			if !ok {
				return nil, false, nil
			}
			value, err := codec.Marshal(found)
			return value, true, err
		},
		Restore: func(value []byte) (error, error) { return codec.Unmarshal(value) },
	})
}
