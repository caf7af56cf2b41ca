package lua

import (
	"strings"
	"unicode"
	"unicode/utf8"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/contrib/lua/internal/pattern"
)

// boundedStrings replace the functions of the string library that could build a huge
// value, or run long past a deadline, which is checked only between instructions.
var boundedStrings = map[string]glua.LGFunction{
	"rep": repeat, "find": find, "match": match, "gmatch": matchEach, "gfind": matchEach, "gsub": substitute,
	"format": format, "byte": byteValues, "upper": changeCase(unicode.ToUpper), "lower": changeCase(unicode.ToLower),
}

func checkLength(l *glua.LState, length float64) {
	if length > maxString {
		l.RaiseError("the string would be longer than %d MiB", maxString>>20)
	}
}

func repeat(l *glua.LState) int {
	text, times := l.CheckString(1), float64(l.CheckNumber(2))
	checkLength(l, float64(len(text))*times)
	if text == "" || !(times >= 1) {
		return push(l, glua.LString(""))
	}
	return push(l, glua.LString(strings.Repeat(text, int(times))))
}

// changeCase leaves bytes that are not UTF-8 as they are. The library would replace each
// with U+FFFD, which takes three bytes.
func changeCase(change func(rune) rune) glua.LGFunction {
	return func(l *glua.LState) int {
		var out []byte
		for text := l.CheckString(1); text != ""; {
			r, size := utf8.DecodeRuneInString(text)
			if r == utf8.RuneError {
				out = append(out, text[:size]...)
			} else {
				out = utf8.AppendRune(out, change(r))
			}
			text = text[size:]
			checkLength(l, float64(len(out)))
		}
		return push(l, glua.LString(out))
	}
}

func byteValues(l *glua.LState) int {
	text := l.CheckString(1)
	position := func(i int) int {
		if i < 0 {
			return max(i+len(text)+1, 0)
		}
		return i
	}
	first := position(l.OptInt(2, 1))
	first, last := max(first, 1), min(position(l.OptInt(3, first)), len(text))
	checkCount(l, float64(last-first+1))
	for i := first; i <= last; i++ {
		l.Push(glua.LNumber(text[i-1]))
	}
	return max(last-first+1, 0)
}

// A search is a call's first two arguments: a subject and a pattern.
type search struct {
	l       *glua.LState
	subject string
	*pattern.Pattern
}

func newSearch(l *glua.LState) search {
	p, err := pattern.Compile(l.CheckString(2))
	raise(l, err)
	return search{l, l.CheckString(1), p}
}

func (s search) next(from int) []pattern.Span {
	spans, err := s.Find(s.l.Context(), s.subject, from)
	raise(s.l, err)
	return spans
}

// captures returns a match's captures or, if it has none, all of it.
func (s search) captures(spans []pattern.Span) (values []glua.LValue) {
	for _, span := range spans[min(1, len(spans)-1):] {
		if span.End < 0 {
			values = append(values, glua.LNumber(span.Start+1))
		} else {
			values = append(values, glua.LString(s.subject[span.Start:span.End]))
		}
	}
	return values
}

// startOffset reads the third argument, which counts from 1, or back from the end.
func startOffset(l *glua.LState) int {
	length, start := len(l.CheckString(1)), l.OptInt(3, 1)
	if start < 0 {
		start += length + 1
	}
	return min(max(start-1, 0), length)
}

func find(l *glua.LState) int {
	from := startOffset(l)
	if wanted := l.CheckString(2); l.ToBool(4) || !strings.ContainsAny(wanted, "^$*+?.([%-") {
		at := strings.Index(l.CheckString(1)[from:], wanted)
		if at < 0 {
			return push(l, glua.LNil)
		}
		return push(l, glua.LNumber(from+at+1), glua.LNumber(from+at+len(wanted)))
	}
	s := newSearch(l)
	spans := s.next(from)
	if spans == nil {
		return push(l, glua.LNil)
	}
	values := []glua.LValue{glua.LNumber(spans[0].Start + 1), glua.LNumber(spans[0].End)}
	if len(spans) > 1 {
		values = append(values, s.captures(spans)...)
	}
	return push(l, values...)
}

func match(l *glua.LState) int {
	s := newSearch(l)
	spans := s.next(startOffset(l))
	if spans == nil {
		return push(l, glua.LNil)
	}
	return push(l, s.captures(spans)...)
}

// after returns where the search goes on after a match, which may be empty.
func after(whole pattern.Span) int { return max(whole.End, whole.Start+1) }

func matchEach(l *glua.LState) int {
	if text := l.CheckString(2); strings.HasPrefix(text, "^") { // no anchor here
		l.Replace(2, glua.LString("%"+text))
	}
	s, from := newSearch(l), 0
	return push(l, l.NewFunction(func(l *glua.LState) int {
		s.l = l // which differs inside a pcall
		spans := s.next(from)
		if spans == nil {
			return 0
		}
		from = after(spans[0])
		return push(l, s.captures(spans)...)
	}))
}

func substitute(l *glua.LState) int {
	s := newSearch(l)
	l.CheckTypes(3, glua.LTString, glua.LTNumber, glua.LTTable, glua.LTFunction)
	with, most := l.Get(3), l.OptInt(4, len(s.subject)+1)
	if s.Anchored {
		most = min(most, 1)
	}
	var out strings.Builder
	count, copied := 0, 0
	for from := 0; count < most; count++ {
		spans := s.next(from)
		if spans == nil {
			break
		}
		out.WriteString(s.subject[copied:spans[0].Start])
		s.replace(&out, spans, with)
		checkLength(l, float64(out.Len()))
		copied, from = spans[0].End, after(spans[0])
	}
	checkLength(l, float64(out.Len()+len(s.subject)-copied))
	return push(l, glua.LString(out.String()+s.subject[copied:]), glua.LNumber(count))
}

func (s search) replace(out *strings.Builder, spans []pattern.Span, with glua.LValue) {
	whole, captures := s.subject[spans[0].Start:spans[0].End], s.captures(spans)
	var value glua.LValue
	switch with.Type() {
	case glua.LTTable:
		value = s.l.GetTable(with, captures[0])
	case glua.LTFunction:
		s.l.Push(with)
		s.l.Call(push(s.l, captures...), 1)
		value = s.l.Get(-1)
		s.l.Pop(1)
	default:
		s.expand(out, with.String(), whole, captures)
		return
	}
	switch {
	case glua.LVIsFalse(value):
		out.WriteString(whole)
	case glua.LVCanConvToString(value):
		out.WriteString(value.String())
	default:
		s.l.RaiseError("a %s cannot replace a match", value.Type())
	}
}

func (s search) expand(out *strings.Builder, template, whole string, captures []glua.LValue) {
	for i := 0; i < len(template); i++ {
		escaped := template[i] == '%' && i+1 < len(template)
		if escaped {
			i++
		}
		switch c := template[i]; {
		case !escaped || c < '0' || c > '9':
			out.WriteByte(c)
		case c == '0':
			out.WriteString(whole)
		case int(c-'1') < len(captures):
			out.WriteString(captures[c-'1'].String())
		default:
			s.l.RaiseError("the pattern has no capture %%%c", c)
		}
		checkLength(s.l, float64(out.Len()))
	}
}
