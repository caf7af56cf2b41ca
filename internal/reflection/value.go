package reflection

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A value is parsed JSON that keeps its text, its order and any repeated keys.
// One that comes from a script, or is for one, may have the extensions in script.go.
type value struct {
	raw   []byte
	items []value // of an array; of an object, each key and then its value
}

func parseJSON(text []byte) (value, error) {
	if !json.Valid(text) {
		return value{}, SyntaxError(text)
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size == 1 {
			return value{}, &InputError{i, fmt.Errorf(`the byte 0x%02X is not UTF-8; write such a string as {"%s": "..."}`, text[i], rawKey)}
		}
		i += size
	}
	v, _ := cutValue(bytes.TrimLeft(text, " \t\r\n"))
	return v, nil
}

// cutValue takes text that is known to be valid.
func cutValue(text []byte) (v value, rest []byte) {
	const between = " \t\r\n,:" + mark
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
	case counted:
		rest = text[countedHead+int(binary.BigEndian.Uint32(text[1:]))+1:]
	default:
		rest = bytes.TrimLeft(text, "+-.0123456789EINaeflnrstu")
	}
	v.raw = text[:len(text)-len(rest)]
	return v, rest
}

func (v value) isNull() bool   { return v.raw[0] == 'n' }
func (v value) isNumber() bool { return strings.IndexByte("0123456789-+N", v.raw[0]) >= 0 }
func (v value) isString() bool { return v.raw[0] == '"' || v.raw[0] == counted }
func (v value) isArray() bool  { return v.raw[0] == '[' || v.isEither() }
func (v value) isObject() bool { return v.raw[0] == '{' || v.isEither() }
func (v value) isEither() bool { return v.raw[0] == emptyTable || v.raw[0] == nilTable }

// text returns the content of a string, and anything else as it is written.
func (v value) text() string {
	if !v.isString() {
		return string(v.raw)
	}
	if v.raw[0] == counted {
		return string(v.raw[countedHead : len(v.raw)-1])
	}
	if bytes.IndexByte(v.raw, '\\') < 0 {
		return string(v.raw[1 : len(v.raw)-1])
	}
	var s string
	_ = json.Unmarshal(v.raw, &s) // it is a valid string
	return s
}

func (v value) compact() []byte {
	var text bytes.Buffer
	_ = json.Compact(&text, v.raw) // it leaves nothing if v has a script's extensions
	return text.Bytes()
}

// offset returns where v starts in outer, which it was cut from.
func (v value) offset(outer []byte) int { return cap(outer) - cap(v.raw) }

// only returns the value of an object that has just the given key.
func (v value) only(key string) (value, bool) {
	if v.isObject() && len(v.items) == 2 && v.items[0].text() == key {
		return v.items[1], true
	}
	return v, false
}

// member returns what an object has under the given key.
func (v value) member(key string) (value, bool) {
	for pair := range slices.Chunk(v.items, 2) {
		if pair[0].text() == key {
			return pair[1], true
		}
	}
	return value{}, false
}

// String is for error messages.
func (v value) String() string {
	const most = 60
	text := v.compact()
	switch {
	case len(text) > 0: // it is JSON
	case v.isString():
		text = []byte(strconv.Quote(v.text()[:min(len(v.text()), most)]))
	case v.isObject():
		return "a table"
	case v.isArray():
		return "a list"
	default:
		text = v.raw
	}
	if len(text) > most {
		return string(bytes.ToValidUTF8(text[:most], nil)) + "..."
	}
	return string(text)
}
