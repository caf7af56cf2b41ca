package reflection

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// noteBytes tells of each string in v that may be text, but that package protojson
// has read as base64. v is known to be a valid message of type d.
func (e *encoder) noteBytes(d protoreflect.MessageDescriptor, v value) {
	switch {
	case d.FullName() == "google.protobuf.BytesValue":
		e.noteField(d.Fields().Get(0), v)
	case d.FullName() == "google.protobuf.Any":
		url, typed := v.member("@type")
		if !typed {
			return
		}
		if held, err := e.types.FindMessageByURL(url.text()); err == nil {
			if inner, ok := v.member("value"); ok && !takesUnknownKey(held.Descriptor()) {
				v = inner
			}
			e.noteBytes(held.Descriptor(), v)
		}
	case takesUnknownKey(d):
		for pair := range slices.Chunk(v.items, 2) {
			if f := e.types.field(d, pair[0].text()); f != nil {
				e.noteField(f, pair[1])
			}
		}
	}
}

func (e *encoder) noteField(f protoreflect.FieldDescriptor, v value) {
	element, values := f, []value{v}
	switch {
	case f.IsMap():
		element, values = f.MapValue(), nil
		for pair := range slices.Chunk(v.items, 2) {
			values = append(values, pair[1])
		}
	case f.IsList():
		values = v.items
	}
	for _, v := range values {
		if element.Message() != nil {
			e.noteBytes(element.Message(), v)
		} else if element.Kind() == protoreflect.BytesKind && v.mayBeText() {
			e.note(fmt.Sprintf("%s holds bytes, so its string was read as base64: encode any text that way first", f.Name()))
			return
		}
	}
}

// field returns the field or extension of d that a JSON key names, or nil.
func (t *types) field(d protoreflect.MessageDescriptor, key string) protoreflect.FieldDescriptor {
	if strings.HasPrefix(key, "[") {
		if extension, err := t.FindExtensionByName(protoreflect.FullName(strings.Trim(key, "[]"))); err == nil {
			return extension.TypeDescriptor()
		}
	}
	if f := d.Fields().ByJSONName(key); f != nil {
		return f
	}
	return d.Fields().ByTextName(key)
}
