// Package value freezes plain Go values into strings that are equal exactly
// when the values are, and thaws them into copies that share no memory.
package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
)

// maxDepth stops a cycle of pointers before it overflows the stack.
const maxDepth = 10_000

var (
	timeType    = reflect.TypeFor[time.Time]()
	errorType   = reflect.TypeFor[error]()
	messageType = reflect.TypeFor[proto.Message]()
)

// Freeze returns the contents of *v, unexported fields included. Nil and empty
// slices are the same, as are nil and empty maps; a time is just its instant.
func Freeze[T any](v *T) (string, error) {
	f := freezer{out: make([]byte, 0, 64)}
	f.value(reflect.ValueOf(v).Elem(), 0)
	if f.err != nil {
		return "", fmt.Errorf("%v is not a plain value: %w", reflect.TypeFor[T](), f.err)
	}
	return string(f.out), nil
}

type freezer struct {
	out []byte
	err error
}

// value appends v, which must be addressable.
func (f *freezer) value(v reflect.Value, depth int) {
	if f.err != nil {
		return
	}
	if depth > maxDepth {
		f.err = fmt.Errorf("it has a cycle, or more than %d levels", maxDepth)
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		f.flag(v.Bool())
	case v.CanInt():
		f.out = binary.AppendVarint(f.out, v.Int())
	case v.CanUint():
		f.number(v.Uint())
	case v.CanFloat():
		f.number(math.Float64bits(v.Float()))
	case kind == reflect.String:
		f.text(v.String())
	case kind == reflect.Array, kind == reflect.Slice:
		f.number(uint64(v.Len()))
		for i := range v.Len() {
			f.value(v.Index(i), depth+1)
		}
	case kind == reflect.Map:
		f.entries(v, depth+1)
	case isTime(v):
		t := timeIn(v)
		f.number(uint64(t.Unix()))
		f.number(uint64(t.Nanosecond()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			f.value(field(v, i), depth+1)
		}
	case kind == reflect.Pointer, kind == reflect.Interface:
		if f.flag(!v.IsNil()); !v.IsNil() {
			f.referent(v, depth+1)
		}
	default:
		f.err = fmt.Errorf("it holds a %v", v.Type())
	}
}

func (f *freezer) referent(v reflect.Value, depth int) {
	switch {
	case v.Type() == errorType:
		f.err = errors.New("it holds an error, which a copy would not equal; hold its rpc.Code or its text")
	case v.Kind() == reflect.Interface:
		f.number(dynamicTypes.number(v.Elem().Type()))
		f.value(addressable(v.Elem()), depth)
	case v.Type().Implements(messageType):
		var encoded []byte
		encoded, f.err = proto.MarshalOptions{Deterministic: true, AllowPartial: true}.Marshal(v.Interface().(proto.Message))
		f.text(string(encoded))
	default:
		f.value(v.Elem(), depth)
	}
}

func (f *freezer) entries(m reflect.Value, depth int) {
	if m.Type().Key().Kind() == reflect.Pointer {
		f.err = fmt.Errorf("it holds a %v, whose keys a copy would not equal", m.Type())
		return
	}
	f.number(uint64(m.Len()))
	if m.Len() == 0 {
		return
	}
	key, element := reflect.New(m.Type().Key()).Elem(), reflect.New(m.Type().Elem()).Elem()
	start, entries := len(f.out), make([]string, 0, m.Len())
	for it := m.MapRange(); it.Next(); f.out = f.out[:start] {
		key.SetIterKey(it)
		element.SetIterValue(it)
		f.value(key, depth)
		f.value(element, depth)
		entries = append(entries, string(f.out[start:]))
	}
	slices.Sort(entries)
	for _, entry := range entries {
		f.out = append(f.out, entry...)
	}
}

func (f *freezer) number(n uint64) { f.out = binary.AppendUvarint(f.out, n) }

func (f *freezer) text(s string) {
	f.number(uint64(len(s)))
	f.out = append(f.out, s...)
}

func (f *freezer) flag(set bool) {
	if set {
		f.number(1)
	} else {
		f.number(0)
	}
}

// Thaw returns a copy of the T that was frozen. Its maps are never nil.
func Thaw[T any](frozen string) (v T) {
	t := thawer{frozen}
	t.value(reflect.ValueOf(&v).Elem())
	return v
}

type thawer struct{ rest string }

// value fills v, which must be zero.
func (t *thawer) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(t.number() == 1)
	case v.CanInt():
		zigzag := t.number()
		v.SetInt(int64(zigzag>>1) ^ -int64(zigzag&1))
	case v.CanUint():
		v.SetUint(t.number())
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(t.number()))
	case kind == reflect.String:
		v.SetString(t.text())
	case kind == reflect.Array, kind == reflect.Slice:
		n := int(t.number())
		if kind == reflect.Slice {
			v.Grow(n)
			v.SetLen(n)
		}
		for i := range n {
			t.value(v.Index(i))
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range t.number() {
			v.SetMapIndex(t.fresh(v.Type().Key()), t.fresh(v.Type().Elem()))
		}
	case isTime(v):
		v.Set(reflect.ValueOf(time.Unix(int64(t.number()), int64(t.number())).UTC()).Convert(v.Type()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			t.value(field(v, i))
		}
	case t.number() == 0: // a nil pointer or interface
	case kind == reflect.Interface:
		v.Set(t.fresh(dynamicTypes.numbered(t.number())))
	case v.Type().Implements(messageType):
		v.Set(reflect.New(v.Type().Elem()))
		if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal([]byte(t.text()), v.Interface().(proto.Message)); err != nil {
			panic(fmt.Errorf("copying a %v: %w", v.Type(), err))
		}
	default:
		v.Set(t.fresh(v.Type().Elem()).Addr())
	}
}

func (t *thawer) fresh(of reflect.Type) reflect.Value {
	v := reflect.New(of).Elem()
	t.value(v)
	return v
}

func (t *thawer) number() uint64 {
	n, size := binary.Uvarint([]byte(t.rest[:min(len(t.rest), binary.MaxVarintLen64)]))
	t.rest = t.rest[size:]
	return n
}

func (t *thawer) text() (s string) {
	n := t.number()
	s, t.rest = t.rest[:n], t.rest[n:]
	return s
}

// field returns a field of an addressable struct, usable even if unexported.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	if f.CanSet() {
		return f
	}
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

func addressable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// isTime also holds for types defined as a time.Time.
func isTime(v reflect.Value) bool {
	return v.Kind() == reflect.Struct && v.Type().Size() == timeType.Size() && v.Type().ConvertibleTo(timeType)
}

func timeIn(v reflect.Value) time.Time { return v.Convert(timeType).Interface().(time.Time) }

// dynamicTypes numbers the types found in interfaces. Names would not do: two
// types can have the same one.
var dynamicTypes typeTable

type typeTable struct {
	mu    sync.Mutex
	types []reflect.Type
}

func (t *typeTable) number(of reflect.Type) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.types, of)
	if i < 0 {
		i, t.types = len(t.types), append(t.types, of)
	}
	return uint64(i)
}

func (t *typeTable) numbered(n uint64) reflect.Type {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.types[n]
}
