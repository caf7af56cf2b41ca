package pattern

import (
	"errors"
	"strings"
)

type byteSet [4]uint64

func (s *byteSet) has(b byte) bool { return s[b/64]&(1<<(b%64)) != 0 }

func (s *byteSet) addRange(first, last byte) {
	for b := int(first); b <= int(last); b++ {
		s[b/64] |= 1 << (b % 64)
	}
}

func (s *byteSet) invert() {
	for i := range s {
		s[i] = ^s[i]
	}
}

// classes holds each class as pairs of first and last bytes.
var classes = map[byte]string{
	'a': "AZaz", 'c': "\x00\x1f\x7f\x7f", 'd': "09", 'l': "az", 'p': "!/:@[`{~",
	's': "\t\r  ", 'u': "AZ", 'w': "09AZaz", 'x': "09AFaf", 'z': "\x00\x00",
}

// addEscape adds what %name stands for.
func (s *byteSet) addEscape(name byte) {
	const lower = 'a' - 'A'
	ranges, ok := classes[name|lower]
	if !ok {
		s.addRange(name, name)
		return
	}
	var class byteSet
	for i := 0; i < len(ranges); i += 2 {
		class.addRange(ranges[i], ranges[i+1])
	}
	if name&lower == 0 {
		class.invert()
	}
	for i := range s {
		s[i] |= class[i]
	}
}

// cutSet reads the character, class or bracketed set that text starts with.
func cutSet(text string) (set byteSet, rest string, err error) {
	switch text[0] {
	case '.':
		set.invert()
	case '%':
		if len(text) == 1 {
			return set, "", errors.New("the pattern ends with %")
		}
		set.addEscape(text[1])
		return set, text[2:], nil
	case '[':
		return cutBrackets(text[1:])
	default:
		set.addRange(text[0], text[0])
	}
	return set, text[1:], nil
}

func cutBrackets(text string) (set byteSet, rest string, err error) {
	text, negated := strings.CutPrefix(text, "^")
	for first := true; text != ""; first = false {
		switch {
		case text[0] == ']' && !first:
			if negated {
				set.invert()
			}
			return set, text[1:], nil
		case text[0] == '%' && len(text) > 1:
			set.addEscape(text[1])
			text = text[2:]
		case len(text) > 2 && text[1] == '-' && text[2] != ']':
			set.addRange(text[0], text[2])
			text = text[3:]
		default:
			set.addRange(text[0], text[0])
			text = text[1:]
		}
	}
	return set, "", errors.New("the pattern has a [ without a ]")
}
