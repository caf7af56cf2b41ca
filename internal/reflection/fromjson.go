package reflection

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// maxDepth counts messages inside one another, as the codecs do.
const maxDepth = 10_000

var errTooDeep = fmt.Errorf("messages nest more than %d deep", maxDepth)

// FromJSON encodes one of the method's messages. If the text is at fault, the
// error is an [InputError] that names the field.
func (m *Method) FromJSON(part schema.Part, text []byte) ([]byte, error) {
	v, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	return m.encode(part, text, v, nil)
}

func (m *Method) encode(part schema.Part, text []byte, v value, script *spellings) ([]byte, error) {
	for c := m.Service.forms.begin(); ; {
		e := encoder{types: m.Service.types, forms: c, note: m.Service.Note, script: script}
		err := e.content(m.body(part), v)
		switch {
		case c.incomplete():
			if err := c.complete(); err != nil {
				return nil, fmt.Errorf("asking the node to read the values: %w", err)
			}
		case err != nil:
			return nil, inputError(text, v, err)
		default:
			return e.since(0, 0), nil
		}
	}
}

// An encoder turns JSON into a message. It keeps the lengths of nested messages in a list
// and inserts them all at the end, so that deep nesting does not copy bytes repeatedly.
type encoder struct {
	types       *types
	forms       *conversions
	note        func(string)
	script      *spellings // set if the input is from a script
	out         []byte
	lengths     []length
	lengthBytes int // what the finished lengths will take
	depth       int
}

// A length belongs before out[at].
type length struct{ at, value int }

// since returns the encoding from the given places in out and lengths on.
func (e *encoder) since(from, firstLength int) []byte {
	b := make([]byte, 0, len(e.out)-from+2*(len(e.lengths)-firstLength))
	for _, l := range e.lengths[firstLength:] {
		b, from = protowire.AppendVarint(append(b, e.out[from:l.at]...), uint64(l.value)), l.at
	}
	return append(b, e.out[from:]...)
}

func (e *encoder) delimited(number int32, fill func() error) error {
	e.out = protowire.AppendTag(e.out, protowire.Number(number), protowire.BytesType)
	i, start := len(e.lengths), len(e.out)+e.lengthBytes
	e.lengths = append(e.lengths, length{at: len(e.out)})
	err := fill()
	e.lengths[i].value = len(e.out) + e.lengthBytes - start
	e.lengthBytes += protowire.SizeVarint(uint64(e.lengths[i].value))
	return err
}

func (e *encoder) put(data []byte, err error) error {
	e.out = append(e.out, data...)
	return err
}

// field writes all occurrences of a field. Null leaves it out.
func (e *encoder) field(s slot, v value) error {
	target, explicit := v.only(pointerKey)
	switch {
	case v.isNull():
		return nil
	case s.Label == schema.Single && s.pointer() && explicit:
		return e.occurrence(slot{s.Field, s.shape[1:]}, target)
	case s.Label == schema.Single:
		return e.occurrence(s, v)
	case v.raw[0] == nilTable:
		return nil
	}
	if _, length := s.element(); len(v.items) == 0 && (s.IsMap() || length < 0) {
		e.markEmpty(s)
	}
	if s.IsMap() {
		return e.entries(s, v)
	}
	return e.list(s, v)
}

// markEmpty tells an empty slice or map from a nil one, as package wire does.
func (e *encoder) markEmpty(s slot) {
	if s.Type.Packable() {
		e.empty(s)
		return
	}
	e.out = protowire.AppendVarint(protowire.AppendTag(e.out, schema.EmptyNumber, protowire.VarintType), uint64(s.Number))
}

// empty writes a field with its length of 0 in two bytes, which says that it is not nil.
func (e *encoder) empty(s slot) {
	e.out = protowire.AppendTag(e.out, protowire.Number(s.Number), protowire.BytesType)
	e.out = append(e.out, 0x80, 0)
}

func (e *encoder) occurrence(s slot, v value) error {
	if s.Message == nil && s.wireType() == protowire.BytesType {
		if _, isProto := s.proto(); !isProto {
			return e.stringOrBytes(s, v)
		}
	}
	if s.wireType() == protowire.BytesType {
		return e.delimited(s.Number, func() error { return e.content(s, v) })
	}
	e.out = protowire.AppendTag(e.out, protowire.Number(s.Number), s.wireType())
	return e.content(s, v)
}

func (e *encoder) list(s slot, v value) error {
	element, length := s.element()
	each := func(write func(slot, value) error) error {
		for i, item := range v.items {
			if err := write(element, item); err != nil {
				if e.script != nil {
					i++ // scripts count from 1
				}
				return within(fmt.Sprintf("[%d]", i), item, err)
			}
		}
		return nil
	}
	switch {
	case !v.isArray():
		return want("a list", v)
	case length >= 0 && length != len(v.items):
		return fmt.Errorf("want %d elements, got %d", length, len(v.items))
	case s.Type.Packable() && len(v.items) > 0:
		return e.delimited(s.Number, func() error { return each(e.content) })
	}
	return each(e.occurrence)
}

func (e *encoder) entries(s slot, v value) error {
	key, element := s.entry()
	pairs := v.items
	if v.isArray() && e.script != nil && key.Type.Packable() {
		pairs = numbered(v.items)
	} else if v.isArray() {
		pairs = nil
		for _, item := range v.items {
			p := item.items
			if item.isObject() && len(p) == 4 && p[0].text() == "value" {
				p = slices.Concat(p[2:], p[:2])
			}
			if !item.isObject() || len(p) != 4 || p[0].text() != "key" || p[2].text() != "value" {
				return want(`{"key": ..., "value": ...}`, item)
			}
			pairs = append(pairs, p[1], p[3])
		}
	} else if !v.isObject() {
		return want("an object, or a list of keys and values", v)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(pairs, 2) {
		err := e.delimited(s.Number, func() error {
			from, firstLength := len(e.out), len(e.lengths)
			if err := e.occurrence(key, pair[0]); err != nil {
				return err
			}
			encoded := string(e.since(from, firstLength))
			if seen[encoded] {
				return errors.New("the key is given twice")
			}
			seen[encoded] = true
			return at(pair[1], e.occurrence(element, pair[1]))
		})
		if err != nil {
			return within(fmt.Sprintf("[%v]", pair[0]), pair[0], err)
		}
	}
	return nil
}

// content writes one value without its tag and length.
func (e *encoder) content(s slot, v value) error {
	if e.depth++; e.depth > maxDepth+1 {
		return errTooDeep
	}
	defer func() { e.depth-- }()
	if inner, ok := s.wrapped(); ok {
		if s.converts() {
			if v.isNull() {
				return e.put(nilMessage, nil)
			}
			v, _ = v.only(convertedKey)
		}
		return e.field(inner, v)
	}
	name, isProto := s.proto()
	switch {
	case v.isNull() && isProto && e.depth == 1 && name != "google.protobuf.Value":
		return nil
	case v.isNull() && (s.pointer() && s.Message != nil || isProto && name != "google.protobuf.Value"):
		return e.put(nilMessage, nil)
	case isProto && e.script != nil:
		return e.put(e.scriptProto(name, v))
	case isProto:
		return e.put(e.proto(name, v))
	case s.Message == nil && e.script != nil:
		return e.put(scalarFromScript(s, v))
	case s.Message == nil:
		return e.put(scalarFromJSON(s, v))
	case s.Message.Kind == schema.Any:
		return e.any(s.Message, v)
	case (s.Message.Kind == schema.Union || s.isCause()) && v.isNull():
		return nil
	case s.Message.Kind == schema.Time && !v.isObject():
		return e.put(timeFromJSON(v))
	}
	return e.message(s.Message, v)
}

func (e *encoder) message(m *schema.Message, v value) (err error) {
	names := func() (all []string) {
		for _, f := range m.Fields {
			all = append(all, f.Name)
		}
		return all
	}
	what, write := "field", e.field
	if m.Kind == schema.Union {
		if what, write = "member", e.occurrence; !v.isObject() || len(v.items) != 2 {
			return want("null, or an object with one of "+listed(names()), v)
		}
	}
	if !v.isObject() {
		return want("an object (fields: "+listed(names())+")", v)
	}
	seen, spelled := map[*schema.Field]bool{}, e.script.ofMessage(m)
	for pair := range slices.Chunk(v.items, 2) {
		name := pair[0].text()
		i := spelled.find(name)
		if i < 0 {
			i = slices.IndexFunc(m.Fields, func(f *schema.Field) bool { return f.Name == name })
		}
		if i < 0 && name != unknownKey {
			if i, err = pick(what, name, names()); err != nil {
				return at(pair[0], err)
			}
		}
		switch {
		case i < 0:
			err = e.put(base64FromJSON(pair[1]))
		case seen[m.Fields[i]]:
			err = at(pair[0], errors.New("the field is given twice"))
		default:
			seen[m.Fields[i]] = true
			err = write(slotOf(m.Fields[i]), pair[1])
		}
		if err != nil {
			return within("."+name, pair[1], err)
		}
	}
	return nil
}

func timeFromJSON(v value) ([]byte, error) {
	t, err := time.Parse(time.RFC3339Nano, strings.ToUpper(v.text()))
	if err != nil {
		return nil, want(`a time such as "2006-01-02T15:04:05Z"`, v)
	}
	_, offset := t.Zone()
	var b []byte
	for i, n := range []uint64{uint64(t.Unix()), uint64(t.Nanosecond()), protowire.EncodeZigZag(int64(offset))} {
		b = protowire.AppendVarint(protowire.AppendTag(b, protowire.Number(i+1), protowire.VarintType), n)
	}
	return b, nil
}

// scalarFromJSON takes numbers and booleans in quotes too, as an object's keys have them.
func scalarFromJSON(s slot, v value) ([]byte, error) {
	text, leaf := v.text(), s.leaf()
	switch s.Type {
	case schema.Bool:
		if text != "true" && text != "false" {
			return nil, want("true or false", v)
		}
		return protowire.AppendVarint(nil, protowire.EncodeBool(text == "true")), nil
	case schema.Float:
		f, err := strconv.ParseFloat(text, 32)
		return protowire.AppendFixed32(nil, math.Float32bits(float32(f))), unless(err, "a float32", v)
	case schema.Double:
		f, err := strconv.ParseFloat(text, 64)
		return protowire.AppendFixed64(nil, math.Float64bits(f)), unless(err, "a float64", v)
	}
	if leaf == "duration" {
		d, err := time.ParseDuration(text)
		return protowire.AppendVarint(nil, uint64(d)), unless(err, `a duration such as "1.5s"`, v)
	}
	text = wholeNumber(text)
	bits, _ := strconv.Atoi(strings.TrimLeft(leaf, "suint"))
	if strings.HasPrefix(leaf, "u") {
		n, err := strconv.ParseUint(text, 10, bits)
		return protowire.AppendVarint(nil, n), unless(err, "a whole number that fits "+leaf, v)
	}
	n, err := strconv.ParseInt(text, 10, bits)
	encoded := uint64(n)
	if s.Type == schema.Sint64 {
		encoded = protowire.EncodeZigZag(n)
	}
	return protowire.AppendVarint(nil, encoded), unless(err, "a whole number that fits "+leaf, v)
}

func unless(err error, what string, v value) error {
	if err != nil {
		return want(what, v)
	}
	return nil
}
