package gosource

import (
	"cmp"
	"fmt"
	"go/types"
	"strconv"

	"github.com/rpcgen/rpcgen/idl"
)

const runtimePath = "github.com/rpcgen/rpcgen/runtime/"

func isNamed(t types.Type, path, name string) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Name() == name && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == path
}

func isUnknown(t types.Type) bool { return isNamed(t, runtimePath+"wire", "Unknown") }

func isByte(t types.Type) bool { return types.Identical(t, types.Typ[types.Byte]) }

// isTime reports whether t is time.Time or defined from it.
func (b *builder) isTime(t types.Type) bool {
	s, ok := t.Underlying().(*types.Struct)
	if !ok || s.NumFields() == 0 || s.Field(0).Pkg() == nil || s.Field(0).Pkg().Path() != "time" {
		return false
	}
	pkg, err := b.importer.Import("time")
	return err == nil && types.Identical(s, pkg.Scope().Lookup("Time").Type().Underlying())
}

// typeOf returns t as the type of a field.
func (b *builder) typeOf(t types.Type) (*idl.Type, *fault) {
	if f := b.checkExpansion(t); f != nil {
		return nil, f
	}
	built, f := b.encodingOf(t)
	if f != nil {
		return nil, b.throughType(f, t)
	}
	if f := b.checkOverridesHold(built, t); f != nil {
		return nil, f
	}
	return b.finish(built, t), nil
}

func (b *builder) finish(built *idl.Type, t types.Type) *idl.Type {
	built.Go, built.HoldsLock = b.spell(t), b.holdsLock(t)
	built.Notation = notation(built.Kind, t)
	named, ok := types.Unalias(t).(*types.Named)
	if ok && b.isLocal(named.Obj()) && (built.Kind == idl.Bytes || built.Kind == idl.Binary || built.Kind == idl.Text) {
		b.used.asBytes[named.Obj().Name()] = true
	}
	return built
}

// checkExpansion stops at types such as T[P] struct{ Next *T[[]P] }, which have no end.
func (b *builder) checkExpansion(t types.Type) *fault {
	const maxSpelling = 4 << 10
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.TypeArgs().Len() == 0 {
		return nil
	}
	if b.endless = b.endless || len(named.String()) > maxSpelling; b.endless {
		return faultf("instantiate it with the same arguments at each level", "generic type %s expands without end", named.Obj().Name())
	}
	return nil
}

func (b *builder) encodingOf(t types.Type) (*idl.Type, *fault) {
	b.use(t)
	if b.converterOf(t) != nil {
		return b.message(t, idl.Converted, b.fillConverted)
	}
	if built, f := b.ownEncoding(t); built != nil || f != nil {
		return built, f
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return b.basic(t, u)
	case *types.Struct:
		return b.message(t, idl.Struct, b.fillStruct)
	case *types.Interface:
		return b.union(t)
	case *types.Pointer:
		if built := b.protoMessage(u.Elem()); built != nil {
			if types.Unalias(t) != u {
				return nil, faultf("make it an alias, or use "+b.show(u), "%s is defined from a protobuf message, and so lacks its methods", b.show(t))
			}
			return built, nil
		}
		elem, f := b.single(u.Elem())
		return &idl.Type{Kind: idl.Pointer, Elem: elem}, f
	case *types.Slice:
		if isByte(u.Elem()) {
			return &idl.Type{Kind: idl.Bytes}, nil
		}
		elem, f := b.item(u.Elem())
		return &idl.Type{Kind: idl.Slice, Elem: elem}, f
	case *types.Array:
		if u.Len() < 0 {
			return nil, b.invalid()
		}
		if isByte(u.Elem()) {
			return &idl.Type{Kind: idl.ByteArray, Len: u.Len()}, nil
		}
		elem, f := b.item(u.Elem())
		return &idl.Type{Kind: idl.Array, Len: u.Len(), Elem: elem}, f
	case *types.Map:
		return b.mapOf(u)
	case *types.Chan:
		return nil, faultf("make it a stream (an iter.Seq2[T, error] parameter or result)", "%s is a channel, which cannot be sent", b.show(t))
	}
	if isNamed(t, "iter", "Seq") || isNamed(t, "iter", "Seq2") {
		return nil, faultf("use a slice, or make it an iter.Seq2[T, error] parameter or result", "%s is not a stream here", b.show(t))
	}
	return nil, faultf("send data instead (to call back, use a service and rpc.Caller)", "%s is a function, which cannot be sent", b.show(t))
}

// ownEncoding returns the encoding that t brings along, or neither value if it has none.
func (b *builder) ownEncoding(t types.Type) (*idl.Type, *fault) {
	switch {
	case isNamed(t, "time", "Time"):
		return &idl.Type{Kind: idl.Time}, nil
	case isNamed(t, "time", "Duration"):
		return &idl.Type{Kind: idl.Duration}, nil
	case isUnknown(t):
		return nil, faultf("make it a plain field of a struct", "wire.Unknown holds the unknown fields of a struct")
	case isNamed(t, "runtime/cgo", "Incomplete"):
		return nil, faultf("use a Go type", "%s stands for a C type whose contents are unknown", b.show(t))
	case isProtoStruct(t):
		return nil, faultf("use *"+b.show(t), "%s is a protobuf message, which must not be copied", b.show(t))
	}
	if built, f := b.marshaler(t); built != nil || f != nil {
		return built, f
	}
	if b.isTime(t) {
		return &idl.Type{Kind: idl.Time}, nil
	}
	return nil, nil
}

var basicTypes = map[types.BasicKind]idl.Type{
	types.Bool: {Kind: idl.Bool}, types.String: {Kind: idl.String},
	types.Int: {Kind: idl.Int}, types.Uint: {Kind: idl.Uint},
	types.Int8: {Kind: idl.Int, Bits: 8}, types.Uint8: {Kind: idl.Uint, Bits: 8},
	types.Int16: {Kind: idl.Int, Bits: 16}, types.Uint16: {Kind: idl.Uint, Bits: 16},
	types.Int32: {Kind: idl.Int, Bits: 32}, types.Uint32: {Kind: idl.Uint, Bits: 32},
	types.Int64: {Kind: idl.Int, Bits: 64}, types.Uint64: {Kind: idl.Uint, Bits: 64},
	types.Float32: {Kind: idl.Float, Bits: 32}, types.Complex64: {Kind: idl.Complex, Bits: 64},
	types.Float64: {Kind: idl.Float, Bits: 64}, types.Complex128: {Kind: idl.Complex, Bits: 128},
}

func (b *builder) basic(t types.Type, u *types.Basic) (*idl.Type, *fault) {
	if built, ok := basicTypes[u.Kind()]; ok {
		return &built, nil
	}
	if u.Kind() == types.Invalid {
		return nil, b.invalid()
	}
	return nil, faultf("send the value itself, or a uint64 if it is only a number", "%s is an address, which means nothing in another process", b.show(t))
}

func (b *builder) mapOf(u *types.Map) (*idl.Type, *fault) {
	key, keyFault := b.element(u.Key())
	elem, elemFault := b.item(u.Elem())
	switch {
	case keyFault != nil:
		return nil, keyFault
	case elemFault != nil:
		return nil, elemFault
	}
	if b.sendsAny(u.Key(), map[types.Type]bool{}) {
		return nil, faultf("use another key type", "the map's key holds an any, whose value may be one that cannot be hashed")
	}
	if member := b.unhashable(u.Key()); member != nil {
		return nil, faultf("use another key type", "the map's key may hold a %s, which cannot be hashed", b.show(member))
	}
	return &idl.Type{Kind: idl.Map, Key: key, Elem: elem}, nil
}

// isContainer reports whether t's own kind is not a single one.
func (b *builder) isContainer(t types.Type) bool {
	if built, f := b.ownEncoding(t); built != nil || f != nil || b.converterOf(t) != nil {
		return false
	}
	switch u := t.Underlying().(type) {
	case *types.Slice:
		return !isByte(u.Elem())
	case *types.Array:
		return !isByte(u.Elem())
	case *types.Pointer, *types.Map:
		return true
	}
	return false
}

// single returns t as a value that takes one occurrence of a field and is always present.
func (b *builder) single(t types.Type) (*idl.Type, *fault) {
	if b.isContainer(t) {
		return b.wrapper(t)
	}
	return b.typeOf(t)
}

// element is like single, but spares a pointer to a message its wrapper.
func (b *builder) element(t types.Type) (*idl.Type, *fault) {
	pointer, ok := t.Underlying().(*types.Pointer)
	if !ok || b.converterOf(t) != nil || !isProtoStruct(pointer.Elem()) && !b.isPlainStruct(pointer.Elem()) {
		return b.single(t)
	}
	built, f := b.typeOf(t)
	switch {
	case f != nil:
		return nil, f
	case built.Kind == idl.Proto:
		return &idl.Type{Kind: idl.Nullable, Go: built.Go, Elem: built}, nil
	}
	built.Kind = idl.Nullable
	return built, nil
}

// isPlainStruct reports whether t is sent field by field.
func (b *builder) isPlainStruct(t types.Type) bool {
	if _, ok := t.Underlying().(*types.Struct); !ok || b.converterOf(t) != nil {
		return false
	}
	built, f := b.ownEncoding(t)
	return built == nil && f == nil
}

// body returns t as a whole message.
func (b *builder) body(t types.Type) (*idl.Type, *fault) {
	target := t
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		target = pointer.Elem()
	}
	if b.converterOf(t) == nil && (b.isPlainStruct(target) || types.IsInterface(t)) {
		return b.element(t)
	}
	return b.wrapper(t)
}

func (b *builder) wrapper(t types.Type) (*idl.Type, *fault) {
	if f := b.checkExpansion(t); f != nil {
		return nil, f
	}
	built, f := b.message(t, idl.Wrapper, func(m *idl.Message, t types.Type) *fault {
		value, f := b.typeOf(t)
		m.Fields = []*idl.Field{{Name: "value", Type: value, Pos: m.Pos}}
		return f
	})
	if f != nil {
		return nil, f
	}
	return b.finish(built, t), nil
}

type messageState struct {
	message *idl.Message
	fault   *fault
	filling bool
}

// message returns the one message of the given form for t, filling it at first sight.
func (b *builder) message(t types.Type, form idl.Form, fill func(*idl.Message, types.Type) *fault) (*idl.Type, *fault) {
	state, seen := b.messages[form].At(t).(*messageState)
	if !seen {
		state = &messageState{message: b.newMessage(t, form), filling: true}
		if b.staysUnspelled(t) {
			state.message.Go = nil
		}
		b.messages[form].Set(t, state)
		state.fault = fill(state.message, t)
		state.filling = false
	}
	if state.message.Go == nil && (state.filling || !b.staysUnspelled(t)) {
		state.message.Go = b.spell(t) // a generic alias may name it here
	}
	if state.message.Go == nil && (state.filling || form == idl.Union) {
		return nil, b.hidden(t)
	}
	return &idl.Type{Kind: idl.Nested, Message: state.message}, state.fault
}

func (b *builder) newMessage(t types.Type, form idl.Form) *idl.Message {
	m := &idl.Message{Form: form, Go: b.spell(t), Pos: b.fset.Position(b.root.name.Pos())}
	p := proposal{message: m, rank: rankOther, name: title(t), key: fmt.Sprint(form, " ", types.Unalias(t))}
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		obj := named.Obj()
		m.Doc, m.Pos = b.localDoc(obj), b.fset.Position(b.placeOf(obj))
		switch {
		case !b.isLocal(obj):
			p.prefix = obj.Pkg().Name()
		case named.TypeArgs().Len() == 0:
			p.rank, p.name = rankLocal, cmp.Or(b.noteOf(obj).name, obj.Name())
		}
	} else if _, basic := types.Unalias(t).(*types.Basic); basic {
		p.name += "Value"
	}
	// Distinct anonymous structs can print alike.
	if b.keys[p.key]++; b.keys[p.key] > 1 {
		p.key += " " + strconv.Itoa(b.keys[p.key])
	}
	b.proposals = append(b.proposals, p)
	return m
}

// holdsLock follows the copylocks check of go vet.
func (b *builder) holdsLock(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Array:
		return b.holdsLock(u.Elem())
	case *types.Struct:
		holds, known := b.locks[t]
		if !known {
			holds = ownMethod(t, "Lock") != nil && ownMethod(t, "Unlock") != nil
			for field := range u.Fields() {
				holds = holds || b.holdsLock(field.Type())
			}
			b.locks[t] = holds
		}
		return holds
	}
	return false
}
