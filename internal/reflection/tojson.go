package reflection

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rpcgen/rpcgen/internal/protofield"
	"github.com/rpcgen/rpcgen/internal/schema"
)

const (
	// maxJSON stops zero values, which take no room in a message, from filling memory.
	maxJSON = 1 << 30
	// maxExact is the largest integer that every reader of JSON keeps.
	maxExact = 1<<53 - 1
)

var (
	errTooLong   = fmt.Errorf("the JSON would have more than %d bytes", maxJSON)
	errMalformed = errors.New("the message is malformed or cut short")
)

// ToJSON returns one of the method's messages on one line, with its zero values.
func (m *Method) ToJSON(part schema.Part, message []byte) ([]byte, error) {
	return m.toJSON(part, message, decoder{})
}

// toJSON takes a decoder that has only its options set.
func (m *Method) toJSON(part schema.Part, message []byte, options decoder) ([]byte, error) {
	for c := m.Service.forms.begin(); ; {
		d := options
		d.types, d.forms = m.Service.types, c
		if d.content(m.body(part), holding(message)); d.err != nil {
			return nil, d.err
		}
		if !c.incomplete() {
			return d.out, nil
		}
		// The call has run, and its result must not be lost: what is not converted shows as bytes.
		_ = c.complete()
	}
}

// template returns a request that shows what each field takes, where null would not.
func (m *Method) template() ([]byte, error) {
	d := decoder{types: m.Service.types, forms: m.Service.forms.begin(), template: true}
	d.content(m.body(schema.Request), record{})
	return d.out, d.err
}

// A record is one occurrence of a field.
type record struct {
	protofield.Field
	whole []byte // with its tag
}

// holding returns a record with the given content.
func holding(data []byte) record { return record{Field: protofield.Field{Data: data}} }

// paddedZero is how package wire writes the length of a value that is empty but not nil.
var paddedZero = []byte{0x80, 0}

// isNil reports whether r stands for nil bytes.
func (r record) isNil() bool { return len(r.Data) == 0 && !bytes.HasSuffix(r.whole, paddedZero) }

// last returns the occurrence that counts, or the zero record.
func last(records []record) record {
	if len(records) == 0 {
		return record{}
	}
	return records[len(records)-1]
}

// A decoder turns a message into JSON. Once err is set, out is to be discarded.
type decoder struct {
	types    *types
	forms    *conversions
	errors   *errorTypes // set while a mark is shown
	script   *spellings  // set if the output is for a script
	template bool
	out      []byte
	depth    int
	values   int // fields, items and entries so far
	err      error
}

func (d *decoder) put(text string) { d.out = append(d.out, text...) }

// comma separates a value from the one before it, if there is one.
func (d *decoder) comma() {
	d.checkCount(1)
	d.values++
	if last := d.out[len(d.out)-1]; last != '{' && last != '[' {
		d.put(",")
	}
}

func (d *decoder) key(name string) {
	d.comma()
	d.quote(name)
	d.put(":")
}

func (d *decoder) quote(text string) {
	if d.script != nil {
		d.out = appendCounted(d.out, text)
		return
	}
	d.put(`"`)
	plain := 0
	for at, c := range []byte(text) {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		d.put(text[plain:at])
		plain = at + 1
		if i := strings.IndexByte("\"\\\n\r\t", c); i >= 0 {
			d.out = append(d.out, '\\', `"\nrt`[i])
		} else {
			d.out = fmt.Appendf(d.out, `\u%04x`, c)
		}
	}
	d.put(text[plain:])
	d.put(`"`)
}

func (d *decoder) base64(data []byte) {
	d.out = append(base64.StdEncoding.AppendEncode(append(d.out, '"'), data), '"')
}

func (d *decoder) raw(data []byte) {
	d.put(`{"` + rawKey + `":`)
	d.base64(data)
	d.put("}")
}

func (d *decoder) split(message []byte) map[int32][]record {
	fields := map[int32][]record{}
	for n := 0; len(message) > 0 && d.err == nil; n++ {
		f, rest := protofield.Cut(message)
		if d.checkCount(n); f.Number == 0 {
			d.err = errMalformed
			break
		}
		fields[f.Number] = append(fields[f.Number], record{f, message[:len(message)-len(rest)]})
		message = rest
	}
	return fields
}

// takeField writes the field s of a message, and removes it from fields.
func (d *decoder) takeField(s slot, fields map[int32][]record) {
	records := fields[s.Number]
	delete(fields, s.Number)
	if s.Label == schema.Single {
		d.single(s, records)
		return
	}
	marks := fields[schema.EmptyNumber]
	fields[schema.EmptyNumber] = slices.DeleteFunc(marks, func(r record) bool { return r.Bits == uint64(s.Number) })
	empty := d.template || len(fields[schema.EmptyNumber]) < len(marks)
	switch _, length := s.element(); {
	case len(records) == 0 && !empty && (s.IsMap() || length < 0):
		d.put(d.either("null", nilList))
	case s.IsMap():
		d.entries(s, records)
	default:
		d.list(s, records)
	}
}

func (d *decoder) single(s slot, records []record) {
	if len(records) == 0 {
		d.zero(s)
		return
	}
	start := len(d.out)
	if d.occurrence(s, last(records)); s.pointer() {
		d.tagNull(pointerKey, start)
	}
}

// tagNull wraps the value at out[start:] in {key: ...} if it is null, or a null that is wrapped
// so already. That tells a pointer to nil from a nil pointer.
func (d *decoder) tagNull(key string, start int) {
	open := []byte(`{"` + key + `":`)
	if d.script != nil {
		open = append(appendCounted(open[:1], key), ':')
	}
	if shown := d.out[start:]; string(shown) == "null" || bytes.HasPrefix(shown, open) {
		d.out = append(slices.Insert(d.out, start, open...), '}')
	}
}

// zero writes a value that was left out.
func (d *decoder) zero(s slot) {
	_, isProto := s.proto()
	_, wraps := s.wrapped()
	switch form := d.forms.of(s); {
	case d.template && form != nil && !s.pointer():
		if len(form.Example) == 0 || !d.written(form.Syntax, form.Example) {
			d.put("null")
		}
	case s.pointer() || s.converts() || !wraps && (isProto || s.marshals()):
		d.put("null")
	case s.Message != nil && s.Message.Kind == schema.Time:
		d.quote(time.Time{}.Format(time.RFC3339))
	case s.Type == schema.Bytes && s.byteLength() > maxJSON/2:
		d.err = errTooLong
	case s.Type == schema.Bytes:
		r := holding(make([]byte, max(s.byteLength(), 0)))
		if d.template {
			r.whole = paddedZero
		}
		d.content(s, r)
	default:
		d.content(s, record{})
	}
}

func (d *decoder) occurrence(s slot, r record) {
	if protowire.Type(r.Type) != s.wireType() {
		d.err = fmt.Errorf("the field %s is not encoded as its description says", s.Name)
	}
	d.content(s, r)
}

func (d *decoder) list(s slot, records []record) {
	element, length := s.element()
	if len(records) == 0 && length > 0 && element.marshals() {
		d.put("null") // only leaving out the whole array says that its elements are zero
		return
	}
	d.put("[")
	for i := 0; len(records) == 0 && i < length && d.err == nil; i++ {
		d.comma()
		d.zero(element)
		d.checkSize()
	}
	for _, r := range records {
		if r.Type != protofield.Bytes || !s.Type.Packable() {
			d.comma()
			d.occurrence(element, r)
			continue
		}
		for packed := r.Data; len(packed) > 0 && d.err == nil; {
			number := protofield.Field{Type: protofield.Type(s.wireType())}
			rest, ok := number.CutValue(packed)
			if !ok {
				d.err = errMalformed
			}
			d.comma()
			d.content(element, record{Field: number})
			packed = rest
		}
	}
	d.put("]")
}

// entries writes an object if all keys can be strings, and else a list of pairs.
func (d *decoder) entries(s slot, records []record) {
	type entry struct {
		key   string
		order float64 // of a key that is a number
		value []record
	}
	key, element := s.entry()
	_, isProto := key.proto()
	isObject := !isProto && (key.Message == nil || key.Message.Kind == schema.Time || key.converts())
	entries := make([]entry, len(records))
	for i, r := range records {
		fields, start := d.split(r.Data), len(d.out)
		d.entryField(key, fields[key.Number])
		if d.err != nil {
			return
		}
		entries[i], d.out = entry{key: string(d.out[start:]), value: fields[element.Number]}, d.out[:start]
		if key.Type.Packable() {
			entries[i].order, _ = strconv.ParseFloat(strings.Trim(entries[i].key, `"`), 64)
		}
		isObject = isObject && (key.Type.Packable() || entries[i].key[0] == '"' || entries[i].key[0] == counted)
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.key, b.key))
	})
	open, pair, end := "[", [...]string{`{"key":`, `,"value":`, "}"}, "]"
	if isObject {
		open, pair, end = "{", [...]string{"", ":", ""}, "}"
	}
	d.put(open)
	for _, e := range entries {
		if isObject && d.script == nil && e.key[0] != '"' {
			e.key = `"` + e.key + `"`
		}
		d.comma()
		d.put(pair[0] + e.key + pair[1])
		d.entryField(element, e.value)
		d.put(pair[2])
	}
	d.put(end)
}

// entryField writes a key or a value, which cannot be a container itself.
func (d *decoder) entryField(s slot, records []record) {
	if s.Label != schema.Single {
		d.err = errors.New("the description of a map is malformed")
		return
	}
	if len(records) == 0 {
		d.zero(s)
		return
	}
	d.occurrence(s, last(records))
}

func (d *decoder) checkSize() {
	if len(d.out) > maxJSON {
		d.err = errTooLong
	}
}

func (d *decoder) content(s slot, r record) {
	if d.checkSize(); d.depth > maxDepth {
		d.err = errTooDeep
	}
	if d.err != nil {
		return
	}
	d.depth++
	defer func() { d.depth-- }()
	name, isProto := s.proto()
	switch inner, wraps := s.wrapped(); {
	case (isProto || s.Message != nil) && bytes.Equal(r.Data, nilMessage):
		d.put("null")
	case wraps:
		start := len(d.out)
		if d.takeField(inner, d.split(r.Data)); s.converts() {
			d.tagNull(convertedKey, start)
		}
	case s.isCause() && len(r.Data) == 0:
		d.put("null")
	case s.isCause() && d.errors != nil:
		d.cause(d.split(r.Data))
	case isProto:
		d.proto(name, r.Data)
	case s.Message == nil:
		d.scalar(s, r)
	default:
		d.message(s.Message, d.split(r.Data))
	}
}

func (d *decoder) message(m *schema.Message, fields map[int32][]record) {
	if m.Kind == schema.Time && d.time(fields) || m.Kind == schema.Any && d.any(m, fields) {
		return
	}
	if m.Kind == schema.Union && len(fields) == 0 {
		d.put("null")
		return
	}
	d.put(d.either("{", openMessage))
	spelled := d.script.ofMessage(m)
	for i, f := range m.Fields {
		name, start := f.Name, len(d.out)
		if spelled != nil {
			name = spelled.inGo[i]
		}
		switch records := fields[f.Number]; {
		case m.Kind != schema.Union && m.Kind != schema.Any:
			d.key(name)
			from := len(d.out)
			if d.takeField(slotOf(f), fields); d.script != nil && string(d.out[from:]) == "null" {
				d.out = d.out[:start]
			}
		case records != nil:
			d.key(name)
			d.occurrence(slotOf(f), last(records))
			delete(fields, f.Number)
		}
	}
	delete(fields, schema.CriticalNumber)
	var unknown []byte
	for _, number := range slices.Sorted(maps.Keys(fields)) {
		for _, r := range fields[number] {
			unknown = append(unknown, r.whole...)
		}
	}
	if unknown != nil {
		d.key(unknownKey)
		d.base64(unknown)
	}
	d.put("}")
}

// time reports false for a year or an offset that RFC 3339 cannot write.
func (d *decoder) time(fields map[int32][]record) bool {
	var parts [3]uint64
	for i := range parts {
		for _, r := range fields[int32(i+1)] {
			parts[i] = r.Bits
		}
	}
	offset := int(protowire.DecodeZigZag(parts[2]))
	text, err := time.Unix(int64(parts[0]), int64(parts[1])).In(time.FixedZone("", offset)).MarshalText()
	if err != nil || offset%60 != 0 {
		return false
	}
	d.quote(string(text))
	return true
}

// proto falls back on the bytes: the call has run, and its result must not be lost.
func (d *decoder) proto(name string, data []byte) {
	if d.script != nil {
		if d.checkCount(countProto(d.types.message(name), data, 0)); d.err != nil {
			return
		}
	}
	switch text, ok := d.types.toJSON(name, data); {
	case !ok:
		d.raw(data)
	case d.script != nil:
		v, _ := cutValue(text)
		d.scriptProto(d.types.message(name), v)
	default:
		d.out = append(d.out, text...)
	}
}

func (d *decoder) scalar(s slot, r record) {
	switch s.Type {
	case schema.String:
		d.string(s, r)
	case schema.Bytes:
		d.bytes(s, r)
	case schema.Bool:
		d.put(strconv.FormatBool(r.Bits != 0))
	case schema.Float:
		d.float(float64(math.Float32frombits(uint32(r.Bits))), 32)
	case schema.Double:
		d.float(math.Float64frombits(r.Bits), 64)
	case schema.Uint32, schema.Uint64:
		d.number(strconv.FormatUint(r.Bits, 10), r.Bits <= maxExact)
	default:
		n := int64(r.Bits)
		if s.Type == schema.Sint64 {
			n = r.Signed()
		}
		if exact := -maxExact <= n && n <= maxExact; s.leaf() == "duration" && (d.script == nil || !exact) {
			d.quote(time.Duration(n).String())
		} else {
			d.number(strconv.FormatInt(n, 10), exact)
		}
	}
}

func (d *decoder) float(f float64, bits int) {
	format := byte('f')
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	d.number(strconv.FormatFloat(f, format, -1, bits), d.script != nil || !math.IsNaN(f) && !math.IsInf(f, 0))
}

func (d *decoder) number(text string, bare bool) {
	if bare {
		d.put(text)
	} else {
		d.quote(text)
	}
}
