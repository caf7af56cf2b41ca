package events

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/protofield"
)

var timeType = reflect.TypeFor[time.Time]()

// Compare returns the term that compares a field of the type root with a constant.
//
// A codec has no schema to ask for the field's number. So this encodes two values
// that differ in that field alone, and sees where and how their encodings do.
// That serves protobuf messages as well as generated codecs.
func Compare(root reflect.Type, encode func(addressable reflect.Value) ([]byte, error), name string, op Op, constant reflect.Value) (Term, error) {
	value := reflect.New(root).Elem()
	leaf, err := reach(value, name)
	if err != nil {
		return Term{}, err
	}
	samples, encodings := samplesOf(leaf)
	switch {
	case samples == nil:
		return Term{}, fmt.Errorf("it is a %v, and not a boolean, a number, a string or a time", leaf.Type())
	case op < Equal || op > HasPrefix:
		return Term{}, fmt.Errorf("there is no comparison %d", op)
	case op == HasPrefix && leaf.Kind() != reflect.String:
		return Term{}, fmt.Errorf("a %v has no prefix", leaf.Type())
	}
	var messages [2][]byte
	var wants [2]Term
	for i, sample := range samples {
		leaf.Set(reflect.ValueOf(sample).Convert(leaf.Type()))
		if messages[i], err = encode(value); err != nil {
			return Term{}, err
		}
		wants[i] = termOf(Equal, leaf)
	}
	if !assign(leaf, constant) {
		return Term{}, fmt.Errorf("a %v cannot be %#v", leaf.Type(), constant)
	}
	for path := range differences(messages[0], messages[1]) {
		for _, encoding := range encodings {
			wants[0].Encoding, wants[1].Encoding = encoding, encoding
			if wants[0].compare(protofield.Last(messages[0], path...)) && wants[1].compare(protofield.Last(messages[1], path...)) {
				term := termOf(op, leaf)
				term.Path, term.Encoding = path, encoding
				return term, nil
			}
		}
	}
	return Term{}, errors.New("it is not sent, or is sent by a marshaler of its own")
}

// reach returns the named field of v, making every pointer on the way point somewhere.
func reach(v reflect.Value, name string) (reflect.Value, error) {
	v = pointee(v)
	if name == "" {
		return v, nil
	}
	if strings.Count(name, ".") >= MaxPath {
		return v, errTooDeep
	}
	for word := range strings.SplitSeq(name, ".") {
		if v.Kind() != reflect.Struct {
			return v, fmt.Errorf("%v has no fields", v.Type())
		}
		f, found := v.Type().FieldByName(word)
		if !found || !f.IsExported() {
			var names []string
			for _, f := range reflect.VisibleFields(v.Type()) {
				if f.IsExported() {
					names = append(names, f.Name)
				}
			}
			return v, fmt.Errorf("%v has no exported field %q, only %v", v.Type(), word, names)
		}
		for _, i := range f.Index {
			if v = pointee(v.Field(i)); v.Kind() == reflect.Pointer {
				return v, fmt.Errorf("it is behind a %v that cannot be set", v.Type())
			}
		}
	}
	return v, nil
}

func pointee(v reflect.Value) reflect.Value {
	for depth := 0; v.Kind() == reflect.Pointer && v.CanSet() && depth < MaxPath; depth++ {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	return v
}

// samplesOf returns two values for v that tell apart the encodings that it may have.
func samplesOf(v reflect.Value) ([]any, []Encoding) {
	switch {
	case v.Kind() == reflect.Bool:
		return []any{true, false}, []Encoding{Unsigned}
	case v.Kind() == reflect.String:
		return []any{"a Sample", "another"}, []Encoding{Bytes}
	case v.CanInt():
		return []any{-3, 5}, []Encoding{Signed, Zigzag}
	case v.CanUint():
		return []any{3, 5}, []Encoding{Unsigned}
	case v.CanFloat():
		return []any{-1.5, 2.25}, []Encoding{Float}
	case v.Type().ConvertibleTo(timeType):
		return []any{time.Unix(-3, 5).UTC(), time.Unix(7, 11).UTC()}, []Encoding{Time}
	}
	return nil, nil
}

func termOf(op Op, constant reflect.Value) Term {
	t := Term{Op: op}
	switch {
	case constant.Kind() == reflect.String:
		t.Text = []byte(constant.String())
	case constant.CanInt():
		t.Number = uint64(constant.Int())
	case constant.CanUint():
		t.Number = constant.Uint()
	case constant.CanFloat():
		t.Number = math.Float64bits(constant.Float())
	case constant.Kind() == reflect.Struct:
		at := constant.Convert(timeType).Interface().(time.Time)
		t.Number, t.Text = uint64(at.Unix()), binary.AppendUvarint(nil, uint64(at.Nanosecond()))
	case constant.Bool():
		t.Number = 1
	}
	return t
}

// assign stores constant in v if Go would let it, were it untyped.
func assign(v, constant reflect.Value) bool {
	number := exactly(constant)
	if v.Kind() != constant.Kind() && (number == nil || exactly(v) == nil) {
		return false
	}
	v.Set(constant.Convert(v.Type()))
	return number == nil || v.CanFloat() || exactly(v).Cmp(number) == 0
}

// exactly returns the number that v holds, or nil.
func exactly(v reflect.Value) *big.Float {
	switch {
	case v.CanInt():
		return new(big.Float).SetInt64(v.Int())
	case v.CanUint():
		return new(big.Float).SetUint64(v.Uint())
	case v.CanFloat() && !math.IsNaN(v.Float()):
		return big.NewFloat(v.Float())
	}
	return nil
}

// differences yields the path of each field that a has, and b lacks or has
// otherwise. What looks like a message is looked into.
func differences(a, b []byte) iter.Seq[[]uint32] {
	var walk func(a, b []byte, outer []uint32, yield func([]uint32) bool) bool
	walk = func(a, b []byte, outer []uint32, yield func([]uint32) bool) bool {
		for f, rest := protofield.Cut(a); f.Number != 0 && len(outer) <= MaxPath; f, rest = protofield.Cut(rest) {
			other := protofield.Last(b, uint32(f.Number))
			if f.Bits == other.Bits && bytes.Equal(f.Data, other.Data) {
				continue
			}
			path := append(slices.Clone(outer), uint32(f.Number))
			if !yield(path) || !walk(f.Data, other.Data, path, yield) {
				return false
			}
		}
		return true
	}
	return func(yield func([]uint32) bool) { walk(a, b, nil, yield) }
}
