package gen

import (
	"go/build/constraint"
	doccomment "go/doc/comment"
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"
)

// Jennifer's methods change their receiver. These helpers leave their arguments
// alone, so that a piece of code can be used twice.

func list(items ...jen.Code) []jen.Code { return items }

func call(fn jen.Code, args ...jen.Code) *jen.Statement { return jen.Add(fn).Call(args...) }

func dot(x jen.Code, path ...string) *jen.Statement {
	s := jen.Add(x)
	for _, name := range path {
		s.Dot(name)
	}
	return s
}

func instance(generic jen.Code, args ...jen.Code) *jen.Statement {
	return jen.Add(generic).Types(args...)
}

func star(x jen.Code) *jen.Statement { return jen.Op("*").Add(x) }

func assign(to, value jen.Code) *jen.Statement { return jen.Add(to).Op("=").Add(value) }

func define(name, value jen.Code) *jen.Statement { return jen.Add(name).Op(":=").Add(value) }

func typed(name, typ jen.Code) *jen.Statement { return jen.Add(name, typ) }

func keyed(key string, value jen.Code) jen.Code { return jen.Id(key).Op(":").Add(value) }

// onLines writes items between brackets, each on its own line.
func onLines(open, close string, items ...jen.Code) *jen.Statement {
	return jen.Custom(jen.Options{Open: open, Close: close, Separator: ",", Multi: true}, items...)
}

// comment writes text as line comments that no tool reads as anything else, laid
// out as gofmt wants a doc comment.
func comment(text string) *jen.Statement {
	text = strings.Map(func(r rune) rune {
		if r == '\uFEFF' || unicode.IsControl(r) && r != '\t' && r != '\n' {
			return -1
		}
		return r
	}, text)
	var (
		parser  doccomment.Parser
		printer doccomment.Printer
	)
	s := jen.Null()
	for line := range strings.Lines(string(printer.Comment(parser.Parse(text)))) {
		line = strings.TrimSuffix(line, "\n")
		// The space after the slashes makes prose of every directive but this one.
		if constraint.IsPlusBuild("// " + line) {
			line = strings.Replace(line, "+build", `"+build"`, 1)
		}
		if !strings.HasPrefix(line, "\t") {
			line = " " + line
		}
		s.Comment("//" + line).Line()
	}
	return s
}

// A place is an addressable value: a variable, or what a pointer points to.
type place struct {
	code     jen.Code
	indirect bool // code is a pointer to the value
	computed bool // code has side effects, so it can be used once only
}

func variable(name jen.Code) place { return place{code: name} }

func pointedBy(pointer jen.Code) place { return place{code: pointer, indirect: true} }

func returnedBy(call jen.Code) place { return place{code: call, indirect: true, computed: true} }

func (p place) value() jen.Code {
	if p.indirect {
		return star(p.code)
	}
	return p.code
}

func (p place) address() jen.Code {
	if p.indirect {
		return p.code
	}
	return jen.Op("&").Add(p.code)
}

// operand is the value in a form that a selector or an index can follow.
func (p place) operand() *jen.Statement {
	if p.indirect {
		return jen.Parens(p.value())
	}
	return jen.Add(p.code)
}

// slice is p[:].
func (p place) slice() jen.Code { return p.operand().Index(jen.Op(":")) }

// field follows path from a struct. With no path it is p itself.
func (p place) field(path []string) place {
	if len(path) == 0 {
		return p
	}
	return variable(dot(p.code, path...))
}
