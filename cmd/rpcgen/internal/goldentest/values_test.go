package goldentest

import (
	"encoding"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/rpcgen/rpcgen/testdata/golden/kinds"
)

var timeType = reflect.TypeFor[time.Time]()

func isTime(t reflect.Type) bool { return t.Kind() == reflect.Struct && t.ConvertibleTo(timeType) }

// marshaled returns what v's own marshaler gives, if it has one.
func marshaled(v reflect.Value) (data []byte, ok bool) {
	if v.Kind() != reflect.Struct || isTime(v.Type()) {
		return nil, false
	}
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	switch m := p.Interface().(type) {
	case encoding.BinaryMarshaler:
		return must(m.MarshalBinary()), true
	case encoding.TextMarshaler:
		return must(m.MarshalText()), true
	}
	return nil, false
}

// sentFields lists the fields of a struct that travel.
func sentFields(t reflect.Type) (fields []reflect.StructField) {
	for f := range t.Fields() {
		switch {
		case f.Tag.Get("rpc") == "-":
		case f.Anonymous && f.Type.Kind() == reflect.Struct:
			for _, inner := range sentFields(f.Type) {
				inner.Index = slices.Concat(f.Index, inner.Index)
				fields = append(fields, inner)
			}
		default:
			fields = append(fields, f)
		}
	}
	return fields
}

var shapes = []reflect.Type{
	reflect.TypeFor[kinds.Circle](), reflect.TypeFor[kinds.Label](),
	reflect.TypeFor[*kinds.Polygon](), reflect.TypeFor[kinds.Path](),
	reflect.TypeFor[*kinds.Circle](), reflect.TypeFor[*kinds.Label](),
}

// fill gives v a random value, with pointers and collections to the given depth.
func fill(t *rapid.T, v reflect.Value, depth int) {
	if rapid.IntRange(0, 5).Draw(t, "zero") == 0 || fillOpaque(t, v) {
		return
	}
	count := func() int { return rapid.IntRange(0, min(3, max(depth, 0))).Draw(t, "count") }
	switch typ := v.Type(); {
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(rapid.Int64Range(-1<<(typ.Bits()-1), 1<<(typ.Bits()-1)-1).Draw(t, "int"))
	case v.CanUint():
		v.SetUint(rapid.Uint64Max(math.MaxUint64>>(64-typ.Bits())).Draw(t, "uint"))
	case v.CanFloat():
		v.SetFloat(drawFloat(t))
	case v.CanComplex():
		v.SetComplex(complex(drawFloat(t), drawFloat(t)))
	case v.Kind() == reflect.String:
		v.SetString(drawString(t))
	case v.Kind() == reflect.Struct:
		for _, f := range sentFields(typ) {
			fill(t, v.FieldByIndex(f.Index), depth)
		}
	case v.Kind() == reflect.Pointer && depth > 0:
		v.Set(reflect.New(typ.Elem()))
		fill(t, v.Elem(), depth-1)
	case v.Kind() == reflect.Interface:
		member := reflect.New(rapid.SampledFrom(shapes).Draw(t, "member")).Elem()
		fill(t, member, depth)
		v.Set(member)
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		if n := count(); n > 0 && v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(typ, n, n))
		}
		for i := range v.Len() {
			fill(t, v.Index(i), depth-1)
		}
	case v.Kind() == reflect.Map:
		fillMap(t, v, count(), depth)
	}
}

func fillMap(t *rapid.T, v reflect.Value, count, depth int) {
	seen := map[string]bool{}
	for range count {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(t, key, depth-1)
		fill(t, value, depth-1)
		if !key.Comparable() || !key.Equal(key) || seen[dump(key)] {
			continue
		}
		seen[dump(key)] = true
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		v.SetMapIndex(key, value)
	}
}

// fillOpaque fills the structs that have no exported fields.
func fillOpaque(t *rapid.T, v reflect.Value) bool {
	var value any
	switch typ := v.Type(); {
	case isTime(typ):
		seconds := rapid.OneOf(rapid.Int64Range(-1<<40, 1<<40), rapid.Just(time.Time{}.Unix())).Draw(t, "seconds")
		offset := rapid.SampledFrom([]int{0, 3600, -34200, 1}).Draw(t, "offset")
		value = time.Unix(seconds, rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).In(time.FixedZone("zone", offset))
	case typ == reflect.TypeFor[kinds.Word]():
		value = kinds.NewWord(rapid.StringMatching(`[x-z]{0,3}`).Draw(t, "word"))
	case typ == reflect.TypeFor[kinds.Celsius]():
		value = kinds.NewCelsius(drawFloat(t))
	case typ == reflect.TypeFor[netip.Addr]():
		value = netip.AddrFrom4([4]byte{10, 0, 0, rapid.Byte().Draw(t, "host")})
	case typ == reflect.TypeFor[big.Int]():
		value = *new(big.Int).Lsh(big.NewInt(rapid.Int64().Draw(t, "big")), 70)
	default:
		return false
	}
	v.Set(reflect.ValueOf(value).Convert(v.Type()))
	return true
}

func drawFloat(t *rapid.T) float64 {
	special := rapid.SampledFrom([]float64{math.Copysign(0, -1), math.NaN(), math.Inf(-1)})
	return rapid.OneOf(rapid.Float64(), special).Draw(t, "float")
}

// drawString returns any bytes, sometimes enough for a length of several bytes.
func drawString(t *rapid.T) string {
	piece := string(rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "bytes"))
	return strings.Repeat(piece, rapid.SampledFrom([]int{1, 1, 1, 16, 32, 127, 5000}).Draw(t, "repeat"))
}

// dump prints all of v that a codec promises to keep.
func dump(v reflect.Value) string {
	if data, ok := marshaled(v); ok {
		return fmt.Sprintf("%q", data)
	}
	var parts []string
	switch {
	case isTime(v.Type()):
		t := v.Convert(timeType).Interface().(time.Time)
		_, offset := t.Zone()
		return fmt.Sprintf("%d.%09d%+d", t.Unix(), t.Nanosecond(), offset)
	case v.Kind() == reflect.Pointer, v.Kind() == reflect.Interface:
		if v.IsNil() {
			return "nil"
		}
		return v.Elem().Type().String() + "(" + dump(v.Elem()) + ")"
	case v.Kind() == reflect.Struct:
		for _, f := range sentFields(v.Type()) {
			parts = append(parts, f.Name+":"+dump(v.FieldByIndex(f.Index)))
		}
	case (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && !v.IsNil() && v.Len() == 0:
		return "{empty}"
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		for _, element := range v.Seq2() {
			parts = append(parts, dump(element))
		}
	case v.Kind() == reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, dump(key)+":"+dump(value))
		}
		slices.Sort(parts)
	default:
		return fmt.Sprintf("%#v", v) // tells -0 from 0
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func dumpOf[T any](v *T) string { return dump(reflect.ValueOf(v).Elem()) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
