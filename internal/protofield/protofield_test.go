package protofield

import (
	"reflect"
	"strings"
	"testing"
)

func TestCut(t *testing.T) {
	deep := strings.Repeat("\x0b", 1<<20) + strings.Repeat("\x0c", 1<<20)
	for encoded, want := range map[string]Field{
		"\x08\xac\x02":                         {1, Varint, 300, nil},
		"\x11\x01\x00\x00\x00\x00\x00\x00\x80": {2, Fixed64, 1<<63 + 1, nil},
		"\x1a\x02ab":                           {3, Bytes, 0, []byte("ab")},
		"\x23\x08\x01\x13\x14\x24":             {4, Group, 0, []byte("\x08\x01\x13\x14")},
		"\xfd\xff\xff\xff\x0f\x02\x00\x00\x00": {maxNumber, Fixed32, 2, nil},
		deep:                                   {1, Group, 0, []byte(deep[1 : len(deep)-1])},
	} {
		if got, rest := Cut([]byte(encoded + "rest")); !reflect.DeepEqual(got, want) || string(rest) != "rest" {
			t.Errorf("%.20q gives %.20v and %.20q", encoded, got, rest)
		}
		for end := range min(len(encoded), 20) {
			if got, _ := Cut([]byte(encoded[:end])); got.Number != 0 {
				t.Errorf("%q is cut short, and gives %v", encoded[:end], got)
			}
		}
	}
}

func TestCutRefuses(t *testing.T) {
	for what, encoded := range map[string]string{
		"number zero":          "\x00\x01",
		"a number too large":   "\x80\x80\x80\x80\x10\x01",
		"an unknown wire type": "\x0e\x01",
		"a lone end of group":  "\x0c",
		"a length of 1<<63":    "\x0a\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01",
	} {
		if got, _ := Cut([]byte(encoded)); got.Number != 0 {
			t.Errorf("%s gives %v", what, got)
		}
	}
}

func TestLast(t *testing.T) {
	// Field 1 holds {2: -1}, then {2: -2}, then nothing. A group comes first.
	message := []byte("\x1b\x1c\x0a\x02\x10\x01\x0a\x02\x10\x03\x0a\x00")
	if got := Last(message, 1, 2).Signed(); got != -2 {
		t.Errorf("got %d, want -2", got)
	}
	if got := Last(message, 1, 3); got.Number != 0 {
		t.Errorf("an absent field gives %v", got)
	}
}
