package lock

import (
	"go/token"
	"strings"
)

// A word is a token of the lock's text, with the annotations that follow it.
type word struct {
	text  string
	pos   token.Position
	notes settings
}

// settings holds the words of annotations. A bare word has the value "".
type settings map[string]string

func (s settings) has(key string) bool {
	_, ok := s[key]
	return ok
}

// scan cuts a lock into words. Annotations that stand for themselves come apart, as words without text.
func scan(f *File) (words, standalone []word, err error) {
	text := strings.TrimPrefix(string(f.Data), "\ufeff")
	pos := token.Position{Filename: f.Name}
	if err := findConflict(text, pos); err != nil {
		return nil, nil, err
	}
	pos.Line, pos.Column = 1, 1
	for len(text) > 0 {
		n := wordLength(text)
		piece := text[:n]
		switch {
		case strings.HasPrefix(piece, "//"):
			notes, first := parseAnnotation(piece[2:])
			if first == "lock" || first == "error" || first == "message" {
				standalone = append(standalone, word{pos: pos, notes: notes})
			} else if notes != nil && len(words) > 0 {
				words[len(words)-1].notes = notes
			}
		case !strings.HasPrefix(piece, "/*") && strings.TrimSpace(piece) != "":
			words = append(words, word{text: piece, pos: pos})
		}
		if last := strings.LastIndexByte(piece, '\n'); last >= 0 {
			pos.Line, pos.Column = pos.Line+strings.Count(piece, "\n"), n-last
		} else {
			pos.Column += n
		}
		text = text[n:]
	}
	return append(words, word{pos: pos}), standalone, nil
}

func findConflict(text string, pos token.Position) error {
	for line := range strings.Lines(text) {
		pos.Line, pos.Column = pos.Line+1, 1
		for _, marker := range []string{"<<<<<<<", "|||||||", "=======", ">>>>>>>"} {
			if strings.HasPrefix(line, marker) {
				return fault(pos, "merge conflict in the lock; take the side that has been released (git checkout --ours or --theirs), then run rpcgen to add the other side's changes")
			}
		}
	}
	return nil
}

// wordLength returns the length of the comment, string, name or single byte that opens text.
func wordLength(text string) int {
	until := func(start int, end string) int {
		if i := strings.Index(text[start:], end); i >= 0 {
			return start + i + len(end)
		}
		return len(text)
	}
	switch {
	case strings.HasPrefix(text, "//"):
		return until(2, "\n")
	case strings.HasPrefix(text, "/*"):
		return until(2, "*/")
	case text[0] == '"' || text[0] == '\'':
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case text[0]:
				return i + 1
			}
		}
		return len(text)
	}
	n := 0
	for n < len(text) && isNameByte(text[n]) {
		n++
	}
	return max(n, 1)
}

func isNameByte(c byte) bool {
	return c == '_' || c == '.' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// parseAnnotation returns the settings in a comment and its first key, or nil for a doc comment.
func parseAnnotation(comment string) (notes settings, first string) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(comment), annotationPrefix)
	if !ok {
		return nil, ""
	}
	notes = settings{}
	for text := range strings.FieldsSeq(rest) {
		key, value, _ := strings.Cut(text, "=")
		if len(notes) == 0 {
			first = key
		}
		notes[key] = value
	}
	return notes, first
}
