package gosource

import (
	"go/types"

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

// methodLike returns t's own method if its parameters and results are as given.
func methodLike(t types.Type, name string, params, results []types.Type) *types.Func {
	same := func(tuple *types.Tuple, want []types.Type) bool {
		ok := tuple.Len() == len(want)
		for i := 0; ok && i < len(want); i++ {
			ok = types.Identical(tuple.At(i).Type(), want[i])
		}
		return ok
	}
	fn := ownMethod(t, name)
	if fn == nil || fn.Signature().Variadic() || !same(fn.Signature().Params(), params) || !same(fn.Signature().Results(), results) {
		return nil
	}
	return fn
}

var bytesType = types.NewSlice(types.Typ[types.Byte])

type marshalerPair struct {
	kind               idl.Kind
	marshal, unmarshal string
	format             string
}

// marshalerPairs is in order of preference.
var marshalerPairs = []marshalerPair{{idl.Binary, "MarshalBinary", "UnmarshalBinary", ""}, {idl.Text, "MarshalText", "UnmarshalText", ""}}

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
		marshalName, unmarshalName := pair.marshal, pair.unmarshal
		marshal := methodLike(t, marshalName, nil, []types.Type{bytesType, errorType})
		unmarshal := methodLike(t, unmarshalName, []types.Type{bytesType}, []types.Type{errorType})
		switch {
		case marshal == nil && unmarshal == nil:
		case marshal == nil:
			half = faultf("add "+marshalName+"() ([]byte, error)", "%s has %s but no %s", b.show(t), unmarshalName, marshalName)
		case unmarshal == nil:
			half = faultf("add "+unmarshalName+"([]byte) error", "%s has %s but no %s", b.show(t), marshalName, unmarshalName)
		case !hasPointerReceiver(unmarshal) && !isEmpty(t):
			half = faultf("give it a pointer receiver", "%s of %s has a value receiver, so it cannot set the value", unmarshalName, b.show(t))
		default:
			return &idl.Type{Kind: pair.kind, Marshal: marshalName, Unmarshal: unmarshalName, Format: pair.format, Library: b.libraryName(t)}, nil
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
