package stub

import (
	"errors"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// MarkError makes [errors.Is] find value across the wire, under name.
func MarkError(name string, value error) { engine.AddMarker(engine.ValueMarker(name, value)) }

// MarkErrorType makes [errors.As] find an E across the wire, under name.
func MarkErrorType[E error](name string, codec wire.Codec[E]) {
	engine.AddMarker(engine.Marker{
		Name: name,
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
