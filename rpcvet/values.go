package rpcvet

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// matters reports whether a value of type t can lead to a function, a channel or a mode.
func matters(t types.Type) bool {
	for range 8 {
		switch inner := t.Underlying().(type) {
		case *types.Basic:
			named, ok := types.Unalias(t).(*types.Named)
			return ok && named.NumMethods() > 0 && named.Obj().Pkg().Path() != "time"
		case *types.Chan:
			return true
		case interface{ Elem() types.Type }:
			if typeName(t) != "" && !is[*types.Basic](t) {
				return true
			}
			t = inner.Elem()
		default:
			return t != types.Universe.Lookup("error").Type() && !isContext(t)
		}
	}
	return false
}

func (b *builder) add(v value) valueID {
	b.Values = append(b.Values, v)
	return valueID(len(b.Values) - 1)
}

func (b *builder) id(source ssa.Value) valueID {
	if id, ok := b.ids[source]; ok || !matters(source.Type()) {
		return id
	}
	if constant, ok := source.(*ssa.Const); ok && constant.IsNil() {
		return 0
	}
	id := b.add(value{})
	b.ids[source] = id
	v := b.describe(source)
	if v.Type == "" {
		v.Type = typeName(source.Type())
	}
	b.Values[id] = v
	return id
}

func (b *builder) union(sources ...ssa.Value) (v value) {
	for _, source := range sources {
		v.From = append(v.From, b.id(source))
	}
	return v
}

func (b *builder) describe(source ssa.Value) value {
	switch v := source.(type) {
	case *ssa.Parameter:
		return value{Kind: paramValue, Index: slices.Index(b.source.Params, v)}
	case *ssa.FreeVar:
		return value{Kind: capturedValue, Index: slices.Index(b.source.FreeVars, v)}
	case *ssa.Global:
		return value{Kind: variableValue, Name: v.String(), Lasting: is[*types.Chan](v.Type())}
	case *ssa.Function:
		object, _ := v.Object().(*types.Func)
		return value{Kind: funcValue, Name: functionName(v), Waits: object != nil && suspends(object)}
	case *ssa.MakeClosure:
		f := v.Fn.(*ssa.Function)
		if method, ok := f.Object().(*types.Func); ok {
			return b.method(method, v.Bindings[0])
		}
		return value{Kind: funcValue, Name: functionName(f), From: b.union(v.Bindings...).From}
	case *ssa.Alloc:
		if _, isStruct := v.Type().Underlying().(*types.Pointer).Elem().Underlying().(*types.Struct); isStruct {
			return value{Kind: objectValue, Name: b.Name + " " + v.Name()}
		}
		return value{Kind: variableValue, Name: b.Name + " " + v.Name()}
	case *ssa.MakeChan:
		if size, ok := v.Size.(*ssa.Const); ok {
			return value{Kind: channelValue, Index: int(size.Int64())}
		}
		return value{Kind: channelValue, Index: unknownCapacity}
	case *ssa.MakeInterface:
		boxed := b.union(v.X)
		if boxed.Type = typeName(v.X.Type()); boxed.Type != "" && !is[*types.Struct](v.X.Type()) {
			boxed.Kind = boxedValue
		}
		return boxed
	case *ssa.FieldAddr:
		return b.field(v, v.X, v.Field)
	case *ssa.Field:
		return b.field(v, v.X, v.Field)
	case *ssa.Call:
		if builtin, ok := v.Call.Value.(*ssa.Builtin); ok && builtin.Name() == "append" {
			return b.union(v.Call.Args...)
		}
		return b.result(v, 0)
	case *ssa.Extract:
		if call, ok := v.Tuple.(*ssa.Call); ok {
			return b.result(call, v.Index)
		}
		return b.union(v.Tuple)
	case *ssa.UnOp:
		if v.Op == token.MUL {
			return b.union(v.X)
		}
	case *ssa.Phi:
		return b.union(v.Edges...)
	case *ssa.Next:
		return b.union(v.Iter.(*ssa.Range).X)
	case *ssa.ChangeType, *ssa.ChangeInterface, *ssa.TypeAssert, *ssa.Slice, *ssa.Index, *ssa.IndexAddr, *ssa.Lookup:
		return b.union(*v.(ssa.Instruction).Operands(nil)[0])
	}
	return value{}
}

func (b *builder) method(method *types.Func, receiver ssa.Value) value {
	return value{Kind: methodValue, Name: objectName(method.Origin()), From: b.union(receiver).From, Waits: suspends(method)}
}

func (b *builder) result(call *ssa.Call, index int) value {
	if step, ok := b.steps[call]; ok {
		return value{Kind: resultValue, Step: step, Index: index}
	}
	return value{}
}

func (b *builder) field(v, owner ssa.Value, index int) value {
	name := fieldName(owner.Type(), index)
	if name == "net/http.Response.Body" {
		return value{Type: "net.Conn"}
	}
	lasting := is[*types.Chan](v.Type()) && strings.HasPrefix(b.Name, typeName(owner.Type())+".")
	return value{Kind: fieldValue, Name: name, From: b.union(owner).From, Lasting: lasting}
}
