package schema

import (
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/protofield"
)

// variantDepth is how far into nested messages an envelope's tag may be.
const variantDepth = 3

// Variant tells apart the kinds of message that share one envelope. It lists the union
// members and optional messages that are set, and the values of enums and of fields named
// like a tag, as in "vote type:2". It is "" if there are none. Any bytes are safe.
func (m *Message) Variant(data []byte) string {
	var p printer
	p.variant(m, data, variantDepth)
	return strings.TrimSuffix(p.String(), " ")
}

func (p *printer) variant(m *Message, data []byte, depth int) {
	if depth == 0 || m.Kind == Time || m.Kind == Any {
		return
	}
	for _, f := range m.Fields {
		if f.Label != Single || m.Kind != Union && f.Type != Nested && !f.isTag() {
			continue
		}
		switch r := protofield.Last(data, uint32(f.Number)); {
		case r.Number == 0:
		case m.Kind == Union:
			p.WriteString(clip(f.Name) + " ")
		case f.Type != Nested:
			p.WriteString(clip(f.Name) + ":")
			p.value(f, r)
			p.WriteByte(' ')
		default:
			if m.Kind == Proto || strings.HasPrefix(f.Detail, "*") {
				p.WriteString(clip(f.Name) + " ")
			}
			p.variant(f.Message, r.Data, depth-1)
		}
	}
}

var tagNames = []string{"type", "kind", "op", "tag"}

func (f *Field) isTag() bool {
	lastWord := f.Name[strings.LastIndexByte(f.Name, '_')+1:]
	return f.Enum != nil || f.Type.Scalar() && slices.Contains(tagNames, lastWord)
}
