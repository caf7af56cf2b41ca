package reflection

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode/utf8"
)

// A value is parsed JSON that keeps its text, its order and any repeated keys.
type value struct {
	raw   []byte
	items []value // of an array; of an object, each key and then its value
}

func parseJSON(text []byte) (value, error) {
	if !utf8.Valid(text) {
		return value{}, errors.New(`the JSON is not UTF-8; write other strings as {"` + rawKey + `": "..."}`)
	}
	if !json.Valid(text) {
		return value{}, json.Unmarshal(text, new(json.RawMessage))
	}
	v, _ := cutValue(bytes.TrimSpace(text))
	return v, nil
}

// cutValue takes text that is known to be valid.
func cutValue(text []byte) (v value, rest []byte) {
	const between = " \t\r\n,:"
	switch text[0] {
	case '{', '[':
		for rest = bytes.TrimLeft(text[1:], between); rest[0] != '}' && rest[0] != ']'; rest = bytes.TrimLeft(rest, between) {
			var item value
			item, rest = cutValue(rest)
			v.items = append(v.items, item)
		}
		rest = rest[1:]
	case '"':
		end := 1
		for ; text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		rest = text[end+1:]
	default:
		rest = bytes.TrimLeft(text, "+-.0123456789Eaeflnrstu")
	}
	v.raw = text[:len(text)-len(rest)]
	return v, rest
}

func (v value) isNull() bool   { return v.raw[0] == 'n' }
func (v value) isString() bool { return v.raw[0] == '"' }
func (v value) isArray() bool  { return v.raw[0] == '[' }
func (v value) isObject() bool { return v.raw[0] == '{' }

// text returns the content of a string, and anything else as it is written.
func (v value) text() string {
	if !v.isString() {
		return string(v.raw)
	}
	if bytes.IndexByte(v.raw, '\\') < 0 {
		return string(v.raw[1 : len(v.raw)-1])
	}
	var s string
	_ = json.Unmarshal(v.raw, &s) // it is a valid string
	return s
}

// only returns the value of an object that has just the given key.
func (v value) only(key string) (value, bool) {
	if v.isObject() && len(v.items) == 2 && v.items[0].text() == key {
		return v.items[1], true
	}
	return v, false
}

// String is for error messages.
func (v value) String() string {
	const most = 60
	if len(v.raw) > most {
		return string(bytes.ToValidUTF8(v.raw[:most], nil)) + "..."
	}
	return string(v.raw)
}
