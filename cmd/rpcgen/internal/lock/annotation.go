package lock

import (
	"maps"
	"strings"

	"github.com/bufbuild/protocompile/ast"
)

// settings holds the words of an annotation. A bare word has the value "".
type settings map[string]string

func (s settings) has(key string) bool {
	_, ok := s[key]
	return ok
}

// parseAnnotation returns the settings in a comment and its first key, or nil for any other text.
func parseAnnotation(text string) (notes settings, first string) {
	comment, isComment := strings.CutPrefix(strings.TrimSpace(text), "//")
	rest, ok := strings.CutPrefix(strings.TrimSpace(comment), annotationPrefix)
	if !isComment || !ok {
		return nil, ""
	}
	notes = settings{}
	for word := range strings.FieldsSeq(rest) {
		key, value, _ := strings.Cut(word, "=")
		if len(notes) == 0 {
			first = key
		}
		notes[key] = value
	}
	return notes, first
}

// readAnnotations reads the errors and stored messages, whose annotations stand alone. It
// gives every other annotation to the token before it, even if a formatter has moved it to the next line.
func (r *reader) readAnnotations() {
	items, previous := r.file.Items(), ast.TokenError
	for i, ok := items.First(); ok; i, ok = items.Next(i) {
		token, comment := r.file.GetItem(i)
		if !comment.IsValid() {
			previous = token
			continue
		}
		switch notes, first := parseAnnotation(comment.RawText()); {
		case first == "error" || first == "message":
			r.root(notes, position(comment.Start()))
		case notes != nil:
			r.annotations[previous] = notes
		}
	}
}

// notes returns the settings that follow the tokens from first to last.
func (r *reader) notes(first, last ast.Token) settings {
	all := settings{}
	for token := first; token <= last; token++ {
		maps.Copy(all, r.annotations[token])
	}
	return all
}
