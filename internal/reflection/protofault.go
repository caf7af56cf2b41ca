package reflection

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// protojsonPlace matches the start of package protojson's errors, whose spaces vary on purpose.
var protojsonPlace = regexp.MustCompile(`^proto:.(?:syntax error )?\(line (\d+):(\d+)\): `)

// wellKnownForms are the messages that are not written as an object of their fields.
var wellKnownForms = map[protoreflect.FullName]string{
	"google.protobuf.Timestamp": `a time such as "2006-01-02T15:04:05Z"`,
	"google.protobuf.Duration":  `seconds such as "1.5s"`,
	"google.protobuf.FieldMask": `paths in camel case such as "name,home.zipCode"`,
	"google.protobuf.ListValue": "a list",
	"google.protobuf.Struct":    "an object",
}

const anyForm = `an object such as {"@type": "type.googleapis.com/package.Message", ...}`

// explain turns protojson's error about text, which is v less its unknown fields,
// into one that names the field and the form that it takes.
func (t *types) explain(d protoreflect.MessageDescriptor, v value, text []byte, err error) error {
	match := protojsonPlace.FindStringSubmatch(err.Error())
	if match == nil {
		return fmt.Errorf("%s: %w", d.FullName(), err)
	}
	line, _ := strconv.Atoi(match[1])
	column, _ := strconv.Atoi(match[2])
	rest := text
	for ; line > 1; line-- {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	for ; column > 1; column-- {
		_, size := utf8.DecodeRune(rest)
		rest = rest[size:]
	}
	x := explainer{t, v.raw, len(text) - len(rest), errors.New(err.Error()[len(match[0]):])}
	return x.message(d, v)
}

// An explainer follows a message's descriptor down to the value at offset in text.
type explainer struct {
	types  *types
	text   []byte
	offset int
	cause  error // in protojson's words
}

func (x explainer) holds(v value) bool {
	start := v.offset(x.text)
	return start <= x.offset && x.offset < start+len(v.raw)
}

// innermost blames the smallest value around the fault, in protojson's words.
func (x explainer) innermost(v value) error {
	if i := slices.IndexFunc(v.items, x.holds); i >= 0 {
		return x.innermost(v.items[i])
	}
	return at(v, x.cause)
}

func (x explainer) message(d protoreflect.MessageDescriptor, v value) error {
	name := d.FullName()
	switch {
	case name == "google.protobuf.Any":
		return x.any(v)
	case name == "google.protobuf.Value", name == "google.protobuf.Struct" && v.isObject(), name == "google.protobuf.ListValue" && v.isArray():
		return x.innermost(v)
	case wellKnownForms[name] != "":
		return want(wellKnownForms[name], v)
	case d.ParentFile().Path() == "google/protobuf/wrappers.proto" && d.Fields().Len() == 1:
		return x.single(d.Fields().Get(0), v)
	}
	var names []string
	for i := range d.Fields().Len() {
		names = append(names, string(d.Fields().Get(i).Name()))
	}
	if !v.isObject() {
		return want("an object (fields: "+listed(names)+")", v)
	}
	for pair := range slices.Chunk(v.items, 2) {
		key := pair[0].text()
		switch f := x.types.field(d, key); {
		case f == nil && x.holds(pair[0]):
			return at(pair[0], fmt.Errorf("no field %.100q (known: %s)", key, listed(names)))
		case f != nil && x.holds(pair[1]):
			return within("."+key, pair[1], x.field(f, pair[1]))
		}
	}
	return x.innermost(v)
}

func (x explainer) any(v value) error {
	if !v.isObject() {
		return want(anyForm, v)
	}
	for pair := range slices.Chunk(v.items, 2) {
		if pair[0].text() != "@type" {
			continue
		}
		held, err := x.types.FindMessageByURL(pair[1].text())
		switch {
		case err != nil || x.holds(pair[0]) || x.holds(pair[1]):
			return x.innermost(v)
		case takesUnknownKey(held.Descriptor()):
			return x.message(held.Descriptor(), v)
		}
		// A well-known type is written under the key "value".
		if i := slices.IndexFunc(v.items, x.holds); i%2 == 1 && v.items[i-1].text() == "value" {
			return within(".value", v.items[i], x.message(held.Descriptor(), v.items[i]))
		}
		return at(v, fmt.Errorf(`%w: want the keys "@type" and "value"`, x.cause))
	}
	return want(anyForm, v)
}

func (x explainer) field(f protoreflect.FieldDescriptor, v value) error {
	switch i := slices.IndexFunc(v.items, x.holds); {
	case f.IsList() && !v.isArray():
		return want("a list", v)
	case f.IsMap() && !v.isObject():
		return want("an object", v)
	case !f.IsList() && !f.IsMap():
		return x.single(f, v)
	case f.IsList() && i >= 0:
		return within(fmt.Sprintf("[%d]", i), v, x.single(f, v.items[i]))
	case f.IsMap() && i%2 == 1:
		return within(fmt.Sprintf("[%v]", v.items[i-1]), v, x.single(f.MapValue(), v.items[i]))
	}
	return x.innermost(v)
}

func (x explainer) single(f protoreflect.FieldDescriptor, v value) error {
	switch f.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return x.message(f.Message(), v)
	case protoreflect.EnumKind:
		var names []string
		for i := range f.Enum().Values().Len() {
			names = append(names, string(f.Enum().Values().Get(i).Name()))
		}
		return want("one of "+listed(names), v)
	case protoreflect.BoolKind:
		return want("true or false", v)
	case protoreflect.StringKind:
		return want("a string", v)
	case protoreflect.BytesKind:
		return want("bytes in base64", v)
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return want("a number that fits "+f.Kind().String(), v)
	default:
		return want("a whole number that fits "+f.Kind().String(), v)
	}
}
