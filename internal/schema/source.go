package schema

import (
	"slices"
	"strings"
)

// CutSource returns a lock, laid out as the generator writes it, with only the
// named services and the messages that they reach.
func CutSource(source string, services ...string) string {
	type block struct {
		text   string
		refers []string
		keep   bool
	}
	var (
		blocks []*block
		queue  []*block
		open   = new(block)
		text   strings.Builder
		named  = map[string]*block{}
		inside bool
	)
	for line := range strings.Lines(source) {
		if strings.HasPrefix(line, "// rpcgen:") || line == "\n" && text.String() == "\n" {
			continue // a marked error or a stored message, and the gap that it leaves
		}
		text.WriteString(line)
		code, comment, _ := strings.Cut(line, "//")
		words := strings.FieldsFunc(code, func(r rune) bool { return strings.ContainsRune(" \r\n(),<>", r) })
		switch {
		case len(words) == 0:
			continue
		case inside:
			// The name of a method or a field may be that of some other message.
			if words[0] == "rpc" && len(words) > 2 {
				words = words[2:]
			} else if i := slices.Index(words, "="); i > 0 {
				words = words[:i-1]
			}
			words = slices.DeleteFunc(words, func(word string) bool { return strings.HasPrefix(word, ".google.protobuf.") })
			if _, request, ok := strings.Cut(comment, " request="); ok {
				words = append(words, strings.Fields(request)...)
			}
			open.refers = append(open.refers, words...)
			inside = line[0] != '}'
		case len(words) > 2 && words[0] == "message":
			named[words[1]], inside = open, words[2] == "{"
		case len(words) > 2 && words[0] == "service":
			open.keep, inside = slices.Contains(services, words[1]), true
		default:
			open.keep = true
		}
		if !inside {
			if open.text = text.String(); open.keep {
				queue = append(queue, open)
			}
			blocks, open = append(blocks, open), new(block)
			text.Reset()
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, word := range queue[0].refers {
			if b := named[ShortName(word)]; b != nil && !b.keep {
				b.keep, queue = true, append(queue, b)
			}
		}
	}
	text.Reset()
	for _, b := range blocks {
		if b.keep {
			text.WriteString(b.text)
		}
	}
	return text.String()
}

// ShortName returns what follows the last dot of a full name.
func ShortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
