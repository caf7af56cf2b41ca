package main

import (
	"errors"
	"strings"

	"github.com/yuin/gopher-lua/parse"
)

// shortDraft is the size up to which a draft is parsed at every line, so that a mistake shows at once.
const shortDraft = 2 << 10

// A draft is the lines of Lua that have been read for one chunk.
type draft struct {
	strings.Builder
	scanned int // bytes
	depth   int // of the brackets and blocks that are open after those
}

// unfinished reports whether more lines could make the draft a statement or an expression.
func (d *draft) unfinished() bool {
	if d.Len() > shortDraft && d.nested() {
		return true
	}
	input := d.String()
	return parseLua(asChunk(input)) != nil && (endsEarly(parseLua(input)) || endsEarly(parseLua("return "+input)))
}

// nested reports whether a bracket, a block or a long string is open. Unlike a parse, it reads only what is new.
func (d *draft) nested() bool {
	scanner, depth := parse.NewScanner(strings.NewReader(d.String()[d.scanned:]), ""), d.depth
	for lexer := new(parse.Lexer); ; {
		token, err := scanner.Scan(lexer)
		if err != nil {
			return endsEarly(err)
		}
		switch token.Type {
		case '(', '[', '{', parse.TDo, parse.TFunction, parse.TIf, parse.TRepeat:
			depth++
		case ')', ']', '}', parse.TEnd, parse.TUntil:
			depth--
		case parse.EOF:
			d.scanned, d.depth = d.Len(), depth
			return depth > 0
		}
	}
}

func endsEarly(err error) bool {
	failure, ok := errors.AsType[*parse.Error](err)
	return ok && failure.Pos.Line == parse.EOF
}

func parseLua(chunk string) error {
	_, err := parse.Parse(strings.NewReader(chunk), "chunk")
	return err
}

func checkSyntax(chunk string) error {
	if err := parseLua(chunk); err != nil {
		return errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	return nil
}

// asChunk makes an expression return its value.
func asChunk(input string) string {
	if parseLua("return "+input) == nil {
		return "return " + input
	}
	return input
}
