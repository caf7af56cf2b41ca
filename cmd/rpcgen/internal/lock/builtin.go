package lock

import (
	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// The runtime encodes the messages of this file by itself, so their numbers never change.

// anyValue returns the message of an any, as wire.AppendAny writes it.
func (l *lowering) anyValue() *schema.Message {
	const name = "AnyValue"
	if m := l.helpers[name]; m != nil {
		return m
	}
	m := l.helper(name, "A Go any, with a field for each type that it can hold. Nil has none set.", schema.Any, nil)
	sized := func(kind idl.Kind, bits int) *idl.Type { return &idl.Type{Kind: kind, Bits: bits} }
	value, text := &idl.Type{Kind: idl.Any}, &idl.Type{Kind: idl.String}
	wrapped := func(name string, t *idl.Type) *idl.Type {
		wrapper := l.helper(name, "", schema.Wrapper, nil)
		l.addFixed(wrapper, "value", t)
		return &idl.Type{Kind: idl.Nested, Message: &idl.Message{Name: wrapper.Name, Form: idl.Wrapper, Fields: []*idl.Field{{Type: t}}}}
	}
	for _, member := range []struct {
		name string
		typ  *idl.Type
	}{
		{"bool", &idl.Type{Kind: idl.Bool}}, {"string", text}, {"float64", sized(idl.Float, 64)},
		{"map", wrapped("AnyMap", &idl.Type{Kind: idl.Map, Key: text, Elem: value})},
		{"list", wrapped("AnyList", &idl.Type{Kind: idl.Slice, Elem: value})},
		{"number", text},
		{"int", sized(idl.Int, 0)}, {"int8", sized(idl.Int, 8)}, {"int16", sized(idl.Int, 16)},
		{"int32", sized(idl.Int, 32)}, {"int64", sized(idl.Int, 64)},
		{"uint", sized(idl.Uint, 0)}, {"uint8", sized(idl.Uint, 8)}, {"uint16", sized(idl.Uint, 16)},
		{"uint32", sized(idl.Uint, 32)}, {"uint64", sized(idl.Uint, 64)},
		{"float32", sized(idl.Float, 32)}, {"complex64", sized(idl.Complex, 64)}, {"complex128", sized(idl.Complex, 128)},
		{"bytes", &idl.Type{Kind: idl.Bytes}}, {"time", &idl.Type{Kind: idl.Time}},
	} {
		l.addFixed(m, member.name+"_value", member.typ)
	}
	return m
}

// addFixed gives m a field with the next number.
func (l *lowering) addFixed(m *schema.Message, name string, t *idl.Type) {
	f := l.field(m.Name, name, t)
	f.Number, f.Detail = int32(len(m.Fields)+1), detail(f, t)
	m.Fields = append(m.Fields, f)
}

// cause returns the message of an error that a marked error wraps, as stub.AppendCause writes it.
func (l *lowering) cause() *schema.Message {
	const name, marksNumber = "Cause", 4
	if m := l.helpers[name]; m != nil {
		return m
	}
	m := l.helper(name, "An error that another wraps, with gRPC's number for its code. Nil is the empty message.",
		schema.Wrapper, []string{"code", "text"}, schema.Uint32, schema.String)
	mark := l.helper("CauseMark", "A marked error that a cause holds. The value of a type is its message.",
		schema.Wrapper, []string{"name", "value", "origin"}, schema.String, schema.Bytes, schema.String)
	marks := &schema.Field{Name: "marks", Number: marksNumber, Label: schema.Repeated, Type: schema.Nested, Message: mark}
	m.Fields, l.fields[marks] = append(m.Fields, marks), new(field)
	return m
}
