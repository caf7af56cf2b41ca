package reflection

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/internal/protofield"
)

// Package protojson converts a script's protobuf messages too. This file rewrites
// its JSON where a script's values differ: in names, bytes, numbers and keys.

// A layout says how a protobuf message looks in JSON. With nothing set, it needs no rewriting.
type layout struct {
	fields  protoreflect.MessageDescriptor // for an object of these
	wrapped protoreflect.FieldDescriptor   // for this field's bare value
	// held is the message under an Any's key "value".
	held protoreflect.MessageDescriptor
}

func (t *types) layoutOf(d protoreflect.MessageDescriptor, v value) layout {
	switch {
	case takesUnknownKey(d) || d.Name() == "Empty":
		return layout{fields: d}
	case d.ParentFile().Path() == "google/protobuf/wrappers.proto":
		return layout{wrapped: d.Fields().Get(0)}
	case d.Name() != "Any" || !v.isObject():
		return layout{}
	}
	url, typed := v.member("@type")
	if !typed {
		return layout{}
	}
	held, err := t.FindMessageByURL(url.text())
	switch {
	case err != nil:
		return layout{}
	case takesUnknownKey(held.Descriptor()):
		return layout{fields: held.Descriptor()}
	}
	return layout{fields: d, held: held.Descriptor()}
}

// countProto estimates a message's values, since protojson cannot be stopped once there are
// too many. It counts no further than that. m may be nil.
func countProto(m protoreflect.MessageDescriptor, message []byte, depth int) (n int) {
	if m == nil || depth > maxDepth {
		return 0
	}
	for i := range m.Fields().Len() {
		if !m.Fields().Get(i).HasPresence() && !m.IsMapEntry() {
			n++
		}
	}
	for r, rest := protofield.Cut(message); r.Number != 0 && n <= maxValues; r, rest = protofield.Cut(rest) {
		switch f := m.Fields().ByNumber(protoreflect.FieldNumber(r.Number)); {
		case f == nil:
		case f.Cardinality() != protoreflect.Repeated:
			n += countProto(f.Message(), r.Data, depth+1)
		case f.IsPacked() && r.Type == protofield.Bytes:
			n += countPacked(f.Kind(), r.Data)
		default:
			n += 1 + countProto(f.Message(), r.Data, depth+1)
		}
	}
	return n
}

func countPacked(kind protoreflect.Kind, data []byte) (n int) {
	switch kind {
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return len(data) / 8
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return len(data) / 4
	}
	for _, b := range data {
		if b < 0x80 { // a varint's last
			n++
		}
	}
	return n
}

// scriptProto writes v, which is protojson's form of a message of type m.
func (d *decoder) scriptProto(m protoreflect.MessageDescriptor, v value) {
	l := d.types.layoutOf(m, v)
	if l.wrapped != nil {
		d.scriptElement(l.wrapped, v)
		return
	}
	if l.fields == nil {
		d.out = append(d.out, v.raw...)
		return
	}
	d.put(openMessage)
	for pair := range slices.Chunk(v.items, 2) {
		name := pair[0].text()
		f := d.types.field(l.fields, name)
		if f != nil && !f.IsExtension() {
			name = d.script.ofProto(l.fields).inGo[f.Index()]
		}
		switch d.key(name); {
		case f == nil:
			d.out = append(d.out, pair[1].raw...)
		case l.held != nil:
			d.scriptProto(l.held, pair[1])
		default:
			d.scriptField(f, pair[1])
		}
	}
	d.put("}")
}

func (d *decoder) scriptField(f protoreflect.FieldDescriptor, v value) {
	switch {
	case f.IsMap():
		d.put("{")
		for pair := range slices.Chunk(v.items, 2) {
			d.comma()
			d.scriptElement(f.MapKey(), pair[0])
			d.put(":")
			d.scriptElement(f.MapValue(), pair[1])
		}
		d.put("}")
	case f.IsList():
		d.put("[")
		for _, item := range v.items {
			d.comma()
			d.scriptElement(f, item)
		}
		d.put("]")
	default:
		d.scriptElement(f, v)
	}
}

func (d *decoder) scriptElement(f protoreflect.FieldDescriptor, v value) {
	switch kind := f.Kind(); {
	case f.Message() != nil:
		d.scriptProto(f.Message(), v)
	case !v.isString() || kind == protoreflect.StringKind || kind == protoreflect.EnumKind:
		d.out = append(d.out, v.raw...)
	case kind == protoreflect.BytesKind:
		data, _ := base64.StdEncoding.DecodeString(v.text())
		d.quote(string(data))
	case kind == protoreflect.BoolKind:
		d.put(v.text())
	default:
		n, _ := strconv.ParseFloat(v.text(), 64)
		if isFloat(f) {
			d.float(n, 64)
		} else {
			d.number(v.text(), -maxExact <= n && n <= maxExact)
		}
	}
}

func isFloat(f protoreflect.FieldDescriptor) bool {
	return f.Kind() == protoreflect.FloatKind || f.Kind() == protoreflect.DoubleKind
}

// scriptProto encodes a script's value as the named protobuf message.
func (e *encoder) scriptProto(name string, v value) ([]byte, error) {
	_, isRaw := v.only(rawKey)
	if m := e.types.message(name); m != nil && !isRaw {
		w := protoWriter{decoder{types: e.types}, e.script}
		if err := w.message(m, v); err != nil {
			return nil, err
		}
		v, _ = cutValue(w.json.out)
	}
	return e.proto(name, v)
}

// A protoWriter writes a script's values as protojson reads them. It leaves most checks to that.
type protoWriter struct {
	json      decoder
	spellings *spellings
}

func (w *protoWriter) message(m protoreflect.MessageDescriptor, v value) error {
	l := w.json.types.layoutOf(m, v)
	switch {
	case l.wrapped != nil:
		return w.element(l.wrapped, v)
	case m.FullName() == "google.protobuf.ListValue" && v.isArray():
		return w.list(v, w.plain)
	case l.fields == nil || !v.isObject():
		return w.plain(v)
	}
	spelled := w.spellings.ofProto(l.fields)
	return w.object(v.items, func(key, v value) (err error) {
		name := key.text()
		i := spelled.find(name)
		f := w.json.types.field(l.fields, name)
		if i < 0 && f == nil && !strings.HasPrefix(name, "@") {
			if i, err = pick("field", name, spelled.declared); err != nil {
				return err
			}
		}
		if i >= 0 {
			f, name = l.fields.Fields().Get(i), spelled.declared[i]
		}
		switch w.json.key(name); {
		case f == nil || v.isNull():
			return w.plain(v)
		case l.held != nil:
			return w.message(l.held, v)
		}
		return w.field(f, v)
	})
}

func (w *protoWriter) field(f protoreflect.FieldDescriptor, v value) error {
	switch {
	case f.IsList() && v.isArray():
		return w.list(v, func(item value) error { return w.element(f, item) })
	case f.IsList():
		return want("a list", v)
	case !f.IsMap():
		return w.element(f, v)
	case !v.isArray() && !v.isObject():
		return want("a map", v)
	}
	pairs := v.items
	if v.isArray() {
		pairs = numbered(pairs)
	}
	return w.object(pairs, func(key, v value) error {
		if f.MapKey().Kind() == protoreflect.StringKind && !key.isString() {
			return want("a string for a key", key)
		}
		if err := w.key(key); err != nil {
			return err
		}
		return w.element(f.MapValue(), v)
	})
}

var floatNames = map[string]string{"NaN": "NaN", "+Inf": "Infinity", "-Inf": "-Infinity"}

func (w *protoWriter) element(f protoreflect.FieldDescriptor, v value) error {
	switch {
	case f.Message() != nil:
		return w.message(f.Message(), v)
	case f.Kind() == protoreflect.BytesKind && v.isString():
		w.json.base64([]byte(v.text()))
		return nil
	case f.Kind() == protoreflect.BytesKind:
		return want("a string", v)
	case !isFloat(f):
		if err := checkExact(v); err != nil {
			return err
		}
	case !v.isNumber():
		return want("a number", v)
	case floatNames[v.text()] != "":
		w.json.quote(floatNames[v.text()])
		return nil
	}
	return w.plain(v)
}

// plain writes a value whose type says nothing about its form.
func (w *protoWriter) plain(v value) error {
	switch {
	case v.isObject():
		return w.object(v.items, func(key, v value) error {
			if !key.isString() {
				return want("a string for a key", key)
			}
			if err := w.key(key); err != nil {
				return err
			}
			return w.plain(v)
		})
	case v.isArray():
		return w.list(v, w.plain)
	case v.isString() && !utf8.ValidString(v.text()):
		return want("a string of UTF-8", v)
	case v.isString():
		w.json.quote(v.text())
	case floatNames[v.text()] != "":
		return want("a finite number", v)
	default:
		w.json.put(v.text())
	}
	return nil
}

func (w *protoWriter) key(key value) error {
	if !utf8.ValidString(key.text()) {
		return want("a string of UTF-8", key)
	}
	w.json.key(key.text())
	return checkExact(key)
}

func (w *protoWriter) object(pairs []value, write func(key, v value) error) error {
	w.json.put("{")
	for pair := range slices.Chunk(pairs, 2) {
		if err := write(pair[0], pair[1]); err != nil {
			return within("."+pair[0].text(), pair[1], err)
		}
	}
	w.json.put("}")
	return nil
}

func (w *protoWriter) list(v value, write func(value) error) error {
	w.json.put("[")
	for i, item := range v.items {
		w.json.comma()
		if err := write(item); err != nil {
			return within(fmt.Sprintf("[%d]", i+1), item, err)
		}
	}
	w.json.put("]")
	return nil
}
