package reflection

import (
	"slices"
	"unicode/utf8"

	"github.com/rpcgen/rpcgen/internal/schema"
)

func (d *decoder) string(s slot, r record) {
	switch {
	case s.holdsJSON():
		d.json(r.Data)
	case s.isIP() && r.isNil():
		d.put("null")
	default:
		d.text(r.Data)
	}
}

func (d *decoder) text(data []byte) {
	if d.script != nil || utf8.Valid(data) {
		d.quote(string(data))
	} else {
		d.raw(data)
	}
}

func (d *decoder) bytes(s slot, r record) {
	switch form := d.forms.of(s); {
	case s.plainBytes() && r.isNil():
		d.put("null")
	case s.holdsJSON() || form != nil && form.Syntax == schema.RawJSONSyntax:
		d.json(r.Data)
	case s.readable() != nil:
		d.readable(s.readable(), r.Data)
	case form != nil:
		if text, err := d.forms.get(form, r.Data, false); err != nil || !d.written(form.Syntax, text) {
			d.raw(r.Data)
		}
	case s.marshals():
		d.raw(r.Data)
	case d.script != nil:
		d.quote(string(r.Data))
	default:
		d.base64(r.Data)
	}
}

func (d *decoder) readable(r readable, data []byte) {
	if r.UnmarshalBinary(data) == nil {
		if text, err := r.MarshalText(); err == nil && d.written(schema.TextSyntax, text) {
			return
		}
	}
	d.raw(data)
}

// json writes bytes that ought to be JSON.
func (d *decoder) json(data []byte) {
	switch {
	case d.written(schema.RawJSONSyntax, data):
	case utf8.Valid(data):
		d.put(`{"` + textKey + `":`)
		d.quote(string(data))
		d.put("}")
	default:
		d.raw(data)
	}
}

// written writes a value in its form. It reports false if that would be read as something else.
func (d *decoder) written(syntax schema.Syntax, text []byte) bool {
	if d.script == nil && !utf8.Valid(text) {
		return false
	}
	if d.script != nil || syntax == schema.TextSyntax {
		d.quote(string(text))
		return true
	}
	v, err := parseJSON(text)
	if err != nil || v.isNull() || v.isTagged() || v.isBase64OfJSON() {
		return false
	}
	d.out = append(d.out, v.compact()...)
	return true
}

// isTagged reports whether v starts like the objects that stand for what JSON cannot say.
func (v value) isTagged() bool {
	return v.isObject() && len(v.items) > 0 && slices.Contains(tags, v.items[0].text())
}
