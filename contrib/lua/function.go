package lua

import (
	"context"
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// expose makes a Go function callable from Lua.
func expose(name string, function any) (glua.LGFunction, error) {
	f := reflect.ValueOf(function)
	if f.Kind() != reflect.Func || f.IsNil() {
		return nil, fmt.Errorf("lua: %s is a %T, not a function", name, function)
	}
	if !isName(name) {
		return nil, fmt.Errorf("lua: %q is not a name that Lua can call", name)
	}
	t := f.Type()
	takesContext := t.NumIn() > 0 && t.In(0) == reflect.TypeFor[context.Context]()
	fails := t.NumOut() > 0 && t.Out(t.NumOut()-1) == reflect.TypeFor[error]()

	return func(l *glua.LState) int {
		var in []reflect.Value
		if takesContext {
			in = append(in, reflect.ValueOf(taskOf(l).Context))
		}
		given, fixed := stack(l, 1), t.NumIn()-len(in)
		if t.IsVariadic() {
			fixed--
		}
		if len(given) < fixed || len(given) > fixed && !t.IsVariadic() {
			l.RaiseError("%s takes %d arguments, not %d", name, fixed, len(given))
		}
		c := converter{l: l, room: new(maxCopied)}
		for i, value := range given {
			want := t.In(min(len(in), t.NumIn()-1))
			if i >= fixed {
				want = want.Elem()
			}
			arg := reflect.New(want).Elem()
			if err := c.toGo(value, arg); err != nil {
				l.RaiseError("argument %d of %s: %v", i+1, name, err)
			}
			in = append(in, arg)
		}

		out := f.Call(in)
		if fails {
			err, _ := out[len(out)-1].Interface().(error)
			raise(l, err)
			out = out[:len(out)-1]
		}
		for _, result := range out {
			value, err := c.toLua(result)
			if err != nil {
				l.RaiseError("the result of %s: %v", name, err)
			}
			l.Push(value)
		}
		return len(out)
	}, nil
}

// A converter copies values between the two languages.
type converter struct {
	l     *glua.LState
	depth int
	// room is how many more bytes toGo may allocate. A small table can hold one large value many times.
	room *int
}

// Roughly what a table's key takes while it is converted, and the least that a map does.
const (
	keyBytes = 16
	mapBytes = 256
)

func (c converter) reserve(bytes int) error {
	if *c.room -= bytes; *c.room < 0 {
		return errLargeCopy
	}
	return nil
}

// reserveTable makes room for a table of count keys as a value of type t.
func (c converter) reserveTable(t reflect.Type, count int) error {
	switch t.Kind() {
	case reflect.Slice:
		return c.reserve(count * (keyBytes + int(t.Elem().Size())))
	case reflect.Map:
		return c.reserve(mapBytes + count*(keyBytes+int(t.Key().Size()+t.Elem().Size())))
	default:
		return c.reserve(count * keyBytes)
	}
}

func (c *converter) descend() error {
	if c.depth++; c.depth > maxDepth {
		return errTooDeep
	}
	return c.l.Context().Err()
}

// A Lua number is a float64, so larger integers would be rounded.
const maxExact = 1 << 53

func (c converter) toGo(from glua.LValue, to reflect.Value) error {
	if err := c.descend(); err != nil {
		return err
	}
	switch kind := to.Kind(); {
	case (from == glua.LNil || isNull(from)) && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map || kind == reflect.Interface):
		return nil
	case kind == reflect.Pointer:
		if err := c.reserve(int(to.Type().Elem().Size())); err != nil {
			return err
		}
		to.Set(reflect.New(to.Type().Elem()))
		return c.toGo(from, to.Elem())
	case kind == reflect.Interface && to.NumMethod() == 0 && naturalType(from) != nil:
		value := reflect.New(naturalType(from)).Elem()
		err := c.toGo(from, value)
		to.Set(value)
		return err
	}

	switch from := from.(type) {
	case glua.LBool:
		if to.Kind() == reflect.Bool {
			to.SetBool(bool(from))
			return nil
		}
	case glua.LString:
		parser, parses := reflect.TypeAssert[encoding.TextUnmarshaler](to.Addr())
		if parses || isBytes(to.Type()) {
			if err := c.reserve(len(from)); err != nil {
				return err
			}
		}
		if parses {
			return parser.UnmarshalText([]byte(from))
		}
		if to.Kind() == reflect.String || isBytes(to.Type()) {
			to.Set(reflect.ValueOf(string(from)).Convert(to.Type()))
			return nil
		}
	case glua.LNumber:
		n := float64(from)
		whole := n == math.Trunc(n) && math.Abs(n) <= maxExact
		if to.CanFloat() && !to.OverflowFloat(n) || whole && (to.CanInt() && !to.OverflowInt(int64(n)) || to.CanUint() && n >= 0 && !to.OverflowUint(uint64(n))) {
			to.Set(reflect.ValueOf(n).Convert(to.Type()))
			return nil
		}
		return fmt.Errorf("%v does not fit %v", from, to.Type())
	case *glua.LTable:
		return c.tableToGo(from, to)
	}
	return fmt.Errorf("got a %s, want %v", from.Type(), to.Type())
}

// naturalType is what a value becomes in a parameter of the type any.
func naturalType(v glua.LValue) reflect.Type {
	switch v := v.(type) {
	case glua.LBool:
		return reflect.TypeFor[bool]()
	case glua.LNumber:
		return reflect.TypeFor[float64]()
	case glua.LString:
		return reflect.TypeFor[string]()
	case *glua.LTable:
		if v.Len() > 0 {
			return reflect.TypeFor[[]any]()
		}
		return reflect.TypeFor[map[string]any]()
	}
	return nil
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]()
}

func (c converter) tableToGo(from *glua.LTable, to reflect.Value) error {
	keys, listed := sortedKeys(from)
	if err := c.reserveTable(to.Type(), len(keys)); err != nil {
		return err
	}
	switch kind := to.Kind(); {
	case kind == reflect.Slice && listed == len(keys):
		to.Set(reflect.MakeSlice(to.Type(), listed, listed))
		fallthrough
	case kind == reflect.Array && listed == len(keys) && listed == to.Len():
		for i := range listed {
			if err := c.toGo(from.RawGetInt(i+1), to.Index(i)); err != nil {
				return err
			}
		}
	case kind == reflect.Map && to.Type().Key().Kind() != reflect.Interface:
		to.Set(reflect.MakeMap(to.Type()))
		for _, key := range keys {
			k, v := reflect.New(to.Type().Key()).Elem(), reflect.New(to.Type().Elem()).Elem()
			if err := errors.Join(c.toGo(key, k), c.toGo(from.RawGet(key), v)); err != nil {
				return err
			}
			to.SetMapIndex(k, v)
		}
	case kind == reflect.Struct:
		seen := make([]bool, to.NumField())
		for _, key := range keys {
			field, ok := to.Type().FieldByName(key.String())
			if !ok {
				// A call's result has only a guess at its fields' capitals.
				field, ok = to.Type().FieldByNameFunc(func(name string) bool { return schema.Fold(name) == schema.Fold(key.String()) })
			}
			if !ok || !field.IsExported() || len(field.Index) > 1 {
				return fmt.Errorf("%v has no field %s", to.Type(), key)
			}
			if seen[field.Index[0]] {
				return fmt.Errorf("the field %s is given twice", field.Name)
			}
			seen[field.Index[0]] = true
			if err := c.toGo(from.RawGet(key), to.Field(field.Index[0])); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("this table does not fit %v", to.Type())
	}
	return nil
}

func (c converter) toLua(v reflect.Value) (glua.LValue, error) {
	if err := c.descend(); err != nil {
		return nil, err
	}
	indirect := v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface
	if indirect && v.IsNil() {
		return glua.LNil, nil
	}
	if marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](v); ok && v.Kind() != reflect.Interface {
		text, err := marshaler.MarshalText()
		return glua.LString(text), err
	}
	switch {
	case indirect:
		return c.toLua(v.Elem())
	case v.Kind() == reflect.Bool:
		return glua.LBool(v.Bool()), nil
	case v.Kind() == reflect.String:
		return glua.LString(v.String()), nil
	case isBytes(v.Type()):
		return glua.LString(v.Bytes()), nil
	case v.CanInt() && (v.Int() > maxExact || v.Int() < -maxExact), v.CanUint() && v.Uint() > maxExact:
		return nil, fmt.Errorf("%d is too large for a Lua number", v.Interface())
	case v.CanInt(), v.CanUint(), v.CanFloat():
		return glua.LNumber(v.Convert(reflect.TypeFor[float64]()).Float()), nil
	}
	return c.tableToLua(v)
}

func (c converter) tableToLua(v reflect.Value) (glua.LValue, error) {
	table := c.l.NewTable()
	set := func(key, value reflect.Value) error {
		k, err := c.toLua(key)
		if err != nil {
			return err
		}
		item, err := c.toLua(value)
		if err == nil {
			c.l.RawSet(table, k, item)
		}
		return err
	}
	var err error
	switch v.Kind() {
	case reflect.Slice, reflect.Array:
		if v.Len() > maxList {
			return nil, errLongList
		}
		for i := 0; i < v.Len() && err == nil; i++ {
			err = set(reflect.ValueOf(i+1), v.Index(i))
		}
	case reflect.Map:
		for entries := v.MapRange(); err == nil && entries.Next(); {
			err = set(entries.Key(), entries.Value())
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			if field := v.Type().Field(i); field.IsExported() {
				err = set(reflect.ValueOf(field.Name), v.Field(i))
			}
		}
	default:
		err = fmt.Errorf("a %v has no counterpart in Lua", v.Type())
	}
	return table, err
}
