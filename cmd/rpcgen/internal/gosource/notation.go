package gosource

import (
	"go/types"

	"github.com/rpcgen/rpcgen/idl"
)

// notation says how people write t, which travels as the given kind.
func notation(kind idl.Kind, t types.Type) idl.Notation {
	has := func(format string) bool {
		unmarshal := methodLike(t, "Unmarshal"+format, []types.Type{bytesType}, []types.Type{errorType})
		return unmarshal != nil && hasPointerReceiver(unmarshal) && methodLike(t, "Marshal"+format, nil, []types.Type{bytesType, errorType}) != nil
	}
	switch {
	case kind == idl.Nested: // a wrapper, whose field has the notation
	// The first is an alias of the second where encoding/json is built on its version 2.
	case isNamed(t, "encoding/json", "RawMessage"), isNamed(t, "encoding/json/jsontext", "Value"):
		return idl.RawJSONNotation
	case kind == idl.Bytes && has("JSON"):
		return idl.JSONNotation
	case kind != idl.Binary && kind != idl.Text:
	case has("Text"):
		return idl.TextNotation
	case has("JSON"):
		return idl.JSONNotation
	}
	return ""
}
