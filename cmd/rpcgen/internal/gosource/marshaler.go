package gosource

import (
	"go/token"
	"go/types"
	"slices"

	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// ownMethod returns the method that t itself declares. One that is promoted
// from an embedded field would encode that field alone.
func ownMethod(t types.Type, name string) *types.Func {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		for fn := range named.Methods() {
			if fn.Name() == name {
				return fn
			}
		}
	}
	return nil
}

// methodLike returns t's own method if its parameters and results are those of want.
func methodLike(t types.Type, name string, want *types.Signature) *types.Func {
	if fn := ownMethod(t, name); fn != nil && types.Identical(fn.Type(), want) {
		return fn
	}
	return nil
}

var (
	bytesVar = types.NewParam(token.NoPos, nil, "", types.NewSlice(types.Typ[types.Byte]))
	errorVar = types.NewParam(token.NoPos, nil, "", errorType)

	marshalFunc   = types.NewSignatureType(nil, nil, nil, nil, types.NewTuple(bytesVar, errorVar), false)
	unmarshalFunc = types.NewSignatureType(nil, nil, nil, types.NewTuple(bytesVar), types.NewTuple(errorVar), false)
)

type marshalerPair struct {
	kind               idl.Kind
	marshal, unmarshal string
	format             string
}

// marshalerPairs is in order of preference.
var marshalerPairs = []marshalerPair{{idl.Binary, "MarshalBinary", "UnmarshalBinary", ""}, {idl.Text, "MarshalText", "UnmarshalText", ""}}

func inPairs(pairs []marshalerPair, method string) bool {
	return slices.ContainsFunc(pairs, func(p marshalerPair) bool { return p.marshal == method || p.unmarshal == method })
}

// marshaler returns the encoding of a type with a pair of marshalers, or a fault if it has only half of one.
func (b *builder) marshaler(t types.Type) (*idl.Type, *fault) {
	pairs := marshalerPairs
	if isNamed(t, "math/big", "Float") {
		// Its text is read back with 64 bits, whatever its precision was.
		pairs = []marshalerPair{{idl.Binary, "GobEncode", "GobDecode", ""}}
	}
	built, half := b.firstPair(t, pairs)
	if built == nil {
		built = b.lastResort(t)
	}
	if built != nil {
		return built, nil
	}
	return nil, half
}

func (b *builder) firstPair(t types.Type, pairs []marshalerPair) (*idl.Type, *fault) {
	var half *fault
	for _, pair := range pairs {
		marshal := methodLike(t, pair.marshal, marshalFunc)
		unmarshal := methodLike(t, pair.unmarshal, unmarshalFunc)
		switch {
		case marshal == nil && unmarshal == nil:
		case marshal == nil:
			half = faultf("add "+pair.marshal+"() ([]byte, error)", "%s has %s but no %s", b.show(t), pair.unmarshal, pair.marshal)
		case unmarshal == nil:
			half = faultf("add "+pair.unmarshal+"([]byte) error", "%s has %s but no %s", b.show(t), pair.marshal, pair.unmarshal)
		case !hasPointerReceiver(unmarshal) && !isEmpty(t):
			half = faultf("give it a pointer receiver", "%s of %s has a value receiver, so it cannot set the value", pair.unmarshal, b.show(t))
		default:
			return &idl.Type{Kind: pair.kind, Marshal: pair.marshal, Unmarshal: pair.unmarshal, Format: pair.format, Library: b.libraryName(t)}, nil
		}
	}
	return nil, half
}

// libraryName returns the name of t if it is declared in another module.
func (b *builder) libraryName(t types.Type) string {
	obj := types.Unalias(t).(*types.Named).Obj()
	if !b.isForeign(obj) {
		return ""
	}
	return schema.Identifier(obj.Pkg().Name()) + "." + schema.Identifier(obj.Name())
}

func hasPointerReceiver(fn *types.Func) bool {
	_, ok := types.Unalias(fn.Signature().Recv().Type()).(*types.Pointer)
	return ok
}

// notation says how people write t, which travels as the given kind.
func notation(kind idl.Kind, t types.Type) idl.Notation {
	has := func(format string) bool {
		unmarshal := methodLike(t, "Unmarshal"+format, unmarshalFunc)
		return unmarshal != nil && hasPointerReceiver(unmarshal) && methodLike(t, "Marshal"+format, marshalFunc) != nil
	}
	switch {
	case kind == idl.Nested: // a wrapper, whose field has the notation
	// With GOEXPERIMENT=jsonv2, RawMessage is an alias of jsontext.Value.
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
