package reflection

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// A spelling has the names of a message's fields, in their order.
type spelling struct {
	declared, inGo []string
	index          map[string]int // of both
}

// spellings holds those of one service's messages.
type spellings struct{ known sync.Map }

// ofMessage returns nil if s is nil.
func (s *spellings) ofMessage(m *schema.Message) *spelling {
	if s == nil {
		return nil
	}
	return s.of(m, len(m.Fields), func(i int) string { return m.Fields[i].Name }, initialisms)
}

// ofProto follows protoc-gen-go, which knows no initialisms.
func (s *spellings) ofProto(d protoreflect.MessageDescriptor) *spelling {
	return s.of(d, d.Fields().Len(), func(i int) string { return d.Fields().Get(i).TextName() }, nil)
}

func (s *spellings) of(message any, count int, name func(int) string, upper []string) *spelling {
	if known, ok := s.known.Load(message); ok {
		return known.(*spelling)
	}
	made := &spelling{index: map[string]int{}}
	for i := range count {
		made.declared, made.index[name(i)] = append(made.declared, name(i)), i
	}
	for i, declared := range made.declared {
		inGo := goName(declared, upper)
		if _, taken := made.index[inGo]; taken {
			inGo = declared
		}
		made.inGo, made.index[inGo] = append(made.inGo, inGo), i
	}
	s.known.Store(message, made)
	return made
}

// find returns the index of the field with exactly this name, or -1. s may be nil.
func (s *spelling) find(name string) int {
	if s != nil {
		if i, ok := s.index[name]; ok {
			return i
		}
	}
	return -1
}

var initialisms = strings.Fields("acl api cpu db dns html http https id ip json rpc sql ssh tcp tls ttl udp uid uri url uuid xml")

// goName guesses a field's name in Go, because a schema does not keep its capitals.
func goName(declared string, upper []string) string {
	var name strings.Builder
	for word := range strings.SplitSeq(spelledOut(declared), "_") {
		switch singular := strings.TrimSuffix(word, "s"); {
		case slices.Contains(upper, word):
			name.WriteString(strings.ToUpper(word))
		case slices.Contains(upper, singular):
			name.WriteString(strings.ToUpper(singular) + "s")
		case word != "":
			first, size := utf8.DecodeRuneInString(word)
			name.WriteString(string(unicode.ToUpper(first)) + word[size:])
		}
	}
	return name.String()
}
