package lua

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	glua "github.com/yuin/gopher-lua"
)

// A literalWriter writes values as Lua source, and describes what has none, such as a function.
type literalWriter struct {
	strings.Builder
	inside []*glua.LTable
	err    error
}

func (s *literalWriter) value(v glua.LValue) {
	if s.err != nil {
		return
	}
	switch v := v.(type) {
	case *glua.LNilType, glua.LBool:
		s.WriteString(v.String())
	case glua.LNumber:
		s.WriteString(formatNumber(float64(v)))
	case glua.LString:
		s.quote(string(v))
	case *glua.LTable:
		s.table(v)
	default:
		if isNull(v) {
			s.WriteString("rpc.null")
		} else {
			s.describe(v.Type().String())
		}
	}
	if s.Len() > maxOutput {
		s.err = errLargeValues
	}
}

func (s *literalWriter) describe(what string) {
	s.WriteString("<" + what + ">")
}

func formatNumber(n float64) string {
	switch {
	case math.IsNaN(n):
		return "0/0"
	case math.IsInf(n, 0):
		return fmt.Sprint(math.Copysign(1, n), "/0")
	case n == math.Trunc(n) && math.Abs(n) <= 1<<53:
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	return strconv.FormatFloat(n, 'g', -1, 64)
}

func (s *literalWriter) quote(text string) {
	s.WriteByte('"')
	for text != "" && s.Len() <= maxOutput {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '"' || r == '\\':
			s.WriteString(`\` + text[:size])
		case r == '\n':
			s.WriteString(`\n`)
		case r != utf8.RuneError && unicode.IsPrint(r):
			s.WriteString(text[:size])
		default:
			for _, b := range []byte(text[:size]) {
				fmt.Fprintf(s, `\%03d`, b)
			}
		}
		text = text[size:]
	}
	s.WriteByte('"')
}

func (s *literalWriter) table(t *glua.LTable) {
	if slices.Contains(s.inside, t) {
		s.describe("table that holds itself")
		return
	}
	if len(s.inside) == maxDepth {
		s.describe(fmt.Sprintf("table more than %d deep", maxDepth))
		return
	}
	s.inside = append(s.inside, t)
	defer func() { s.inside = s.inside[:len(s.inside)-1] }()

	s.WriteByte('{')
	keys, listed := sortedKeys(t)
	for i, key := range keys {
		if s.err != nil {
			return
		}
		if i > 0 {
			s.WriteString(", ")
		}
		switch name, _ := key.(glua.LString); {
		case i < listed:
		case isName(string(name)):
			s.WriteString(string(name) + " = ")
		default:
			s.WriteByte('[')
			s.value(key)
			s.WriteString("] = ")
		}
		s.value(t.RawGet(key))
	}
	s.WriteByte('}')
}

// sortedKeys returns 1, 2, 3 and so on for as long as t has them, and then its other keys in order.
func sortedKeys(t *glua.LTable) (keys []glua.LValue, listed int) {
	for t.RawGetInt(listed+1) != glua.LNil {
		listed++
		keys = append(keys, glua.LNumber(listed))
	}
	t.ForEach(func(key, _ glua.LValue) {
		if n, ok := key.(glua.LNumber); !ok || n < 1 || n > glua.LNumber(listed) || n != glua.LNumber(int(n)) {
			keys = append(keys, key)
		}
	})
	slices.SortFunc(keys[listed:], func(a, b glua.LValue) int {
		x, _ := a.(glua.LNumber)
		y, _ := b.(glua.LNumber)
		if order := cmp.Or(cmp.Compare(a.Type(), b.Type()), cmp.Compare(x, y)); order != 0 {
			return order
		}
		return cmp.Compare(a.String(), b.String())
	})
	return keys, listed
}

var (
	namePattern = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	keywords    = strings.Fields("and break do else elseif end false for function goto if in local nil not or repeat return then true until while")
)

func isName(text string) bool {
	return namePattern.MatchString(text) && !slices.Contains(keywords, text)
}
