package reflection

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const curlyQuotes = "“”„‟‘’‚«»＂"

// expected says what is wanted in each of the states that package json's errors end with.
var expected = [][2]string{
	{"beginning of value", `a value such as "text", 12, true, null, [...] or {...}`},
	{"beginning of object key string", `a key in double quotes, such as "name"`},
	{"after object key", "a colon after the key"},
	{"after object key:value pair", "a comma or }"},
	{"after array element", "a comma or ]"},
	{"in string literal", `a closing ", or an escape such as \n or \t`},
	{"in string escape code", `an escape such as \n, or \\ for a backslash`},
	{"hexadecimal character escape", `four hexadecimal digits, as in \u00e9`},
	{"numeric literal", "a digit"},
	{"')", "true, false, null, or text in double quotes"},
	{"after top-level value", "nothing after the value"},
}

// SyntaxError says what is wrong with text, which is not JSON. Package json names
// only the first byte of the character at fault.
func SyntaxError(text []byte) *InputError {
	// No JSON has a zero byte, so this turns an early end into an error like the others.
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(append(text[:len(text):len(text)], 0), new(json.RawMessage)))
	offset := min(max(int(syntax.Offset)-1, 0), len(text))
	var wanted string
	for _, e := range expected {
		if strings.HasSuffix(syntax.Error(), e[0]) {
			wanted = e[1]
		}
	}
	if wanted == "" {
		return &InputError{offset, fmt.Errorf("values nest to a depth of more than %d", maxDepth)}
	}
	before, r := bytes.TrimRight(text[:offset], " \t\r\n"), rune(0)
	found := "the end of the input"
	if offset < len(text) {
		r, found = character(text[offset:])
	} else if !strings.Contains(syntax.Error(), "in string") {
		offset = len(before)
	}
	var hint string
	switch line := text[bytes.LastIndexByte(text[:offset], '\n')+1 : offset]; {
	case (r == '}' || r == ']') && bytes.HasSuffix(before, []byte(",")):
		hint = "; no comma follows the last item"
	case r == '/' || r == '#':
		hint = "; JSON has no comments"
	case strings.ContainsRune(curlyQuotes+"'`", r), bytes.ContainsAny(line, curlyQuotes):
		hint = `; only the straight " opens and closes a string`
	}
	return &InputError{offset, fmt.Errorf("want %s, got %s%s", wanted, found, hint)}
}

// character returns the first of text, and a name for it that tells it from those that look alike.
func character(text []byte) (rune, string) {
	switch r, size := utf8.DecodeRune(text); {
	case r == utf8.RuneError && size == 1:
		return r, fmt.Sprintf("the byte 0x%02X, which is not UTF-8", text[0])
	case r == '\n' || r == '\r':
		return r, "the end of the line"
	case r == ' ':
		return r, "a space"
	case !unicode.IsPrint(r):
		return r, fmt.Sprintf("the invisible character %U", r)
	case r >= utf8.RuneSelf:
		return r, fmt.Sprintf("%c (%U)", r, r)
	default:
		return r, string(r)
	}
}
