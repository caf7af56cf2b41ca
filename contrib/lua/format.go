package lua

import (
	"fmt"
	"regexp"
	"strings"

	glua "github.com/yuin/gopher-lua"
)

// A directive takes one value. Its width and precision can add less than a megabyte each.
var directivePattern = regexp.MustCompile(`^%[-+ #0]{0,5}\d{0,6}(\.\d{0,6})?[A-Za-z]`)

// format is string.format. It goes a directive at a time, to stop at the limit.
func format(l *glua.LState) int {
	var out []byte
	for rest, arg := l.CheckString(1), 2; rest != ""; {
		switch i := strings.IndexByte(rest, '%'); {
		case i < 0:
			out, rest = append(out, rest...), ""
		case i > 0:
			out, rest = append(out, rest[:i]...), rest[i:]
		case strings.HasPrefix(rest, "%%"):
			out, rest = append(out, '%'), rest[2:]
		default:
			directive := directivePattern.FindString(rest[:min(len(rest), 32)])
			if directive == "" {
				l.RaiseError("invalid option %.16q to format", rest)
			}
			raise(l, l.Context().Err())
			out, rest = fmt.Appendf(out, directive, formatted(l.CheckAny(arg))), rest[len(directive):]
			arg++
		}
		checkLength(l, float64(len(out)))
	}
	return push(l, glua.LString(out))
}

// formatted keeps fmt from printing the insides of a table or a function.
func formatted(v glua.LValue) glua.LValue {
	if v.Type() == glua.LTNumber || v.Type() == glua.LTBool {
		return v
	}
	return glua.LString(v.String())
}
