package reflection

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// stringOrBytes writes one occurrence of a field that is neither a number nor a message.
func (e *encoder) stringOrBytes(s slot, v value) error {
	data, err := e.bytes(s, v)
	if length := s.byteLength(); err == nil && length >= 0 && length != len(data) {
		return fmt.Errorf("want %d bytes, got %d", length, len(data))
	}
	if len(data) == 0 && !v.isNull() && (s.plainBytes() || s.isIP()) {
		e.empty(s)
	} else {
		e.out = protowire.AppendBytes(protowire.AppendTag(e.out, protowire.Number(s.Number), protowire.BytesType), data)
	}
	return err
}

func (e *encoder) bytes(s slot, v value) ([]byte, error) {
	if raw, ok := v.only(rawKey); ok {
		return base64FromJSON(raw)
	}
	if text, ok := v.only(textKey); ok && (!s.marshals() || s.holdsJSON()) {
		return stringFromJSON(text)
	}
	switch form := e.forms.of(s); {
	case v.isNull() && (s.plainBytes() || s.isIP()):
		return nil, nil
	case e.script != nil && (!v.isString() || s.Type == schema.String || s.holdsJSON() || !s.marshals() && (form == nil || form.Syntax == schema.RawJSONSyntax)):
		return stringFromJSON(v) // a script's string is the bytes themselves
	case s.holdsJSON():
		return v.compact(), nil
	case s.Type == schema.String && s.marshals():
		return textFromJSON(v)
	case s.Type == schema.String:
		return stringFromJSON(v)
	case s.readable() != nil:
		return readableFromJSON(s.readable(), v)
	case form != nil && e.script == nil && s.plainBytes() && v.isBase64OfJSON():
		return nil, fmt.Errorf(`the string %v is JSON in base64: write that JSON itself, {"%s": "..."} for the bytes that it decodes to, or {"%s": "\"...\""} for the string with its quotes`, v, rawKey, textKey)
	case form != nil && e.script == nil && form.Syntax == schema.RawJSONSyntax:
		return v.compact(), nil
	case form != nil:
		return e.parse(form, v)
	case s.marshals():
		return nil, fmt.Errorf(`the node knows no text form of this type (if it has one, generate the node's stubs again): write the bytes that it marshals to as {"%s": "..."}, not %v`, rawKey, v)
	}
	return e.bareBase64(s, v)
}

func (e *encoder) parse(form *schema.Form, v value) (data []byte, err error) {
	example := string(form.Example)
	if data = v.compact(); e.script != nil || form.Syntax == schema.TextSyntax {
		data, err = textFromJSON(v)
		example = fmt.Sprintf("%q", example)
	}
	wanted := fmt.Sprintf("the %s of a %s", form.Syntax, form.Type)
	if len(form.Example) > 0 && example != "null" {
		wanted += " such as " + example
	}
	if err != nil {
		return nil, want(wanted, v)
	}
	if data, err = e.forms.get(form, data, true); err != nil {
		return nil, fmt.Errorf("%w: %w", want(wanted, v), err)
	}
	return data, nil
}

func readableFromJSON(r readable, v value) ([]byte, error) {
	text, err := stringFromJSON(v)
	if err == nil {
		err = r.UnmarshalText(text)
	}
	if err != nil {
		return nil, err
	}
	return r.MarshalBinary()
}

// bareBase64 accepts only padded, standard base64, so that most text given by mistake is refused.
func (e *encoder) bareBase64(s slot, v value) ([]byte, error) {
	data, err := base64.StdEncoding.Strict().DecodeString(v.text())
	if err != nil || !v.isString() {
		return nil, want(`bytes in base64 with its padding, such as "aGk=", or text as {"`+textKey+`": "hi"}`, v)
	}
	if e.note != nil && v.mayBeText() {
		e.note(fmt.Sprintf(`%s holds bytes, so its string was read as base64: write {"%s": "..."} for text, or {"%s": "..."} to leave no doubt`, s.Name, textKey, rawKey))
	}
	return data, nil
}

// mayBeText reports whether v, which is valid base64, lacks the padding that would tell it from a word.
func (v value) mayBeText() bool {
	text := v.text()
	return v.isString() && text != "" && !strings.HasSuffix(text, "=")
}

// isBase64OfJSON reports whether v is an object or a list, written as if it were plain bytes.
func (v value) isBase64OfJSON() bool {
	if !v.isString() {
		return false
	}
	data, err := base64.StdEncoding.DecodeString(v.text())
	data = bytes.TrimSpace(data)
	return err == nil && json.Valid(data) && (data[0] == '{' || data[0] == '[')
}

// textFromJSON takes a number as it is written, since that is the text of many types.
func textFromJSON(v value) ([]byte, error) {
	if v.isNumber() {
		return v.raw, nil
	}
	return stringFromJSON(v)
}

// escapes matches each escape of a JSON string, and captures half a surrogate pair.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

func stringFromJSON(v value) ([]byte, error) {
	if !v.isString() {
		return nil, want("a string", v)
	}
	text := v.text()
	if v.raw[0] != counted && strings.ContainsRune(text, '\ufffd') {
		for _, match := range escapes.FindAllSubmatch(v.raw, -1) {
			if match[1] != nil {
				return nil, fmt.Errorf("%s is half a character", match[1])
			}
		}
	}
	return []byte(text), nil
}

var toStandardBase64 = strings.NewReplacer("-", "+", "_", "/")

// base64FromJSON takes either alphabet, with or without padding.
func base64FromJSON(v value) ([]byte, error) {
	data, err := base64.RawStdEncoding.Strict().DecodeString(toStandardBase64.Replace(strings.TrimRight(v.text(), "=")))
	if err != nil || !v.isString() {
		return nil, want("bytes in base64", v)
	}
	return data, nil
}
