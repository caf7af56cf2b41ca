package reflection

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// A Value is a message, or a part of one, as a scripting language holds it. It differs from JSON
// in that strings are any bytes, keys are any values, and fields have Go's names.
type Value struct {
	Kind   Kind
	Number float64
	Text   string
	// Items are those of an Array. Of a Map or a Message, they are each key and then its value.
	Items []Value
}

// maxValues is how many fields, items and entries ToValue gives at most. A message does not
// bound them well, because each takes a hundred bytes here, and a zero field none there.
const maxValues = 1 << 21

// ErrManyValues means that a message is too large for ToValue.
var ErrManyValues = fmt.Errorf("it has more than %d fields and items", maxValues)

// Count returns the number of fields, items and entries in v, at any depth.
func (v Value) Count() int {
	n := len(v.Items)
	if v.Kind != Array {
		n /= 2
	}
	for _, item := range v.Items {
		n += item.Count()
	}
	return n
}

// A Kind is the type of a Value.
type Kind uint8

// The kinds. An empty Map is accepted as an Array too.
const (
	Null Kind = iota
	False
	True
	Number
	String
	Array
	Map
	Message
	// Unset is a nil slice or map.
	Unset
)

// Scripts share the encoder and the decoder of JSON, through these extensions of its syntax.
// A script's key may also be any value, and its number NaN, +Inf or -Inf.
const (
	counted     = '\'' // then a uint32 length, as many bytes, and counted again
	countedHead = 5

	// Only the decoder writes these.
	mark        = "#"
	openMessage = "{" + mark
	nilList     = "[" + mark + "]"

	// Only the encoder reads these. Each is both an empty object and an empty array.
	emptyTable = '?'
	nilTable   = '~'
)

func appendCounted(b []byte, text string) []byte {
	return append(append(binary.BigEndian.AppendUint32(append(b, counted), uint32(len(text))), text...), counted)
}

// FromValue encodes one of the method's messages, for which Null stands for zero values.
// If v is at fault, the error is an [InputError] that names the field.
func (m *Method) FromValue(part schema.Part, v Value) ([]byte, error) {
	if v.Kind == Null && part == schema.Request {
		return nil, nil
	}
	return m.encode(part, nil, v.parsed(), &m.Service.spellings)
}

// ToValue decodes one of the method's messages. The response of a Go method
// with one result is that result, and of one without any it is Null.
func (m *Method) ToValue(part schema.Part, message []byte) (Value, error) {
	text, err := m.toJSON(part, message, decoder{script: &m.Service.spellings})
	if err != nil {
		return Value{}, err
	}
	v, _ := cutValue(text)
	if body := m.Bodies[part]; part == schema.Response && body.Kind == schema.Params && len(body.Fields) <= 1 {
		if len(v.items) == 0 || v.items[0].text() == unknownKey {
			return Value{}, nil
		}
		v = v.items[1]
	}
	return v.forScript(), nil
}

var rawOfKind = [...][]byte{
	Null: []byte("null"), False: []byte("false"), True: []byte("true"),
	Array: {'['}, Map: {'{'}, Message: {'{'}, Unset: {nilTable},
}

// parsed returns v for the encoder. The text of a list or an object is only its first byte.
func (v Value) parsed() value {
	switch {
	case v.Kind == String:
		return value{raw: appendCounted(make([]byte, 0, countedHead+len(v.Text)+1), v.Text)}
	case v.Kind == Number && v.Number == math.Trunc(v.Number) && math.Abs(v.Number) <= maxExact && v.Number != 0:
		return value{raw: strconv.AppendInt(nil, int64(v.Number), 10)}
	case v.Kind == Number:
		return value{raw: strconv.AppendFloat(nil, v.Number, 'g', -1, 64)}
	case v.Kind == Map && len(v.Items) == 0:
		return value{raw: []byte{emptyTable}}
	}
	items := make([]value, len(v.Items))
	for i, item := range v.Items {
		items[i] = item.parsed()
	}
	return value{rawOfKind[v.Kind], items}
}

// forScript takes what the decoder wrote.
func (v value) forScript() Value {
	kind := Map
	switch {
	case v.isNull():
		return Value{}
	case v.raw[0] == 'f':
		return Value{Kind: False}
	case v.raw[0] == 't':
		return Value{Kind: True}
	case v.isString():
		return Value{Kind: String, Text: v.text()}
	case v.isNumber():
		n, _ := strconv.ParseFloat(string(v.raw), 64)
		return Value{Kind: Number, Number: n}
	case string(v.raw) == nilList:
		return Value{Kind: Unset}
	case v.isArray():
		kind = Array
	case string(v.raw[:2]) == openMessage:
		kind = Message
	}
	items := make([]Value, len(v.items))
	for i, item := range v.items {
		items[i] = item.forScript()
	}
	return Value{Kind: kind, Items: items}
}

// checkCount fails if the output is for a script, and would have too many values with n more.
func (d *decoder) checkCount(n int) {
	if d.script != nil && d.values+n > maxValues {
		d.err = ErrManyValues
	}
}

// either picks what to write.
func (d *decoder) either(inJSON, forScript string) string {
	if d.script != nil {
		return forScript
	}
	return inJSON
}

// numbered returns a list as the pairs of a map, since a script's table with the keys 1 to n is both.
func numbered(items []value) (pairs []value) {
	for i, item := range items {
		pairs = append(pairs, value{raw: strconv.AppendInt(nil, int64(i+1), 10)}, item)
	}
	return pairs
}

// scalarFromScript takes a string only for an integer, which may be too large for a number, or a duration.
func scalarFromScript(s slot, v value) ([]byte, error) {
	switch s.Type {
	case schema.Bool:
		if v.isString() {
			return nil, want("true or false", v)
		}
	case schema.Float, schema.Double:
		if v.isString() {
			return nil, want("a number", v)
		}
	default:
		err := checkExact(v)
		switch {
		case s.leaf() != "duration" && err != nil:
			return nil, err
		case s.leaf() == "duration" && err == nil && v.isNumber():
			s.shape = "int64"
		}
	}
	return scalarFromJSON(s, v)
}

// checkExact refuses an integer that the script may have rounded.
func checkExact(v value) error {
	if v.isNumber() {
		if n, _ := strconv.ParseFloat(string(v.raw), 64); math.Abs(n) > maxExact {
			return want("an integer of 2^53 or more as a string of digits", v)
		}
	}
	return nil
}
