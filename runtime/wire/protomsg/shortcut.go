package protomsg

import (
	"math"
	"unicode/utf8"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A shortcut says where to store one of the commonest fields: a single string or
// integer without presence, whose tag is one byte. Looking it up by that byte is
// quicker than the general path in merge. The zero value means that there is none.
type shortcut struct {
	kind   shortcutKind
	offset uint16
}

type shortcutKind uint8

const (
	aString shortcutKind = iota + 1
	aVarint32
	aVarint64
)

var shortcutKinds = map[protoreflect.Kind]shortcutKind{
	protoreflect.StringKind: aString, protoreflect.EnumKind: aVarint32,
	protoreflect.Int32Kind: aVarint32, protoreflect.Uint32Kind: aVarint32,
	protoreflect.Int64Kind: aVarint64, protoreflect.Uint64Kind: aVarint64,
}

// shortcuts are a layout's, by tag.
type shortcuts [0x80]shortcut

func (s *shortcuts) add(p member) {
	if p.tag < uint64(len(s)) && !p.list && !p.pointer && p.offset <= math.MaxUint16 {
		s[p.tag] = shortcut{shortcutKinds[p.kind], uint16(p.offset)}
	}
}

// takeShortcuts stores the fields that b starts with in the struct at m, for as
// long as they have shortcuts and are sound. It returns how many bytes they took.
func (r *reader) takeShortcuts(table *shortcuts, m unsafe.Pointer, b []byte) (used int) {
	for used+1 < len(b) && b[used] < 0x80 {
		s := table[b[used]]
		if s.kind == 0 {
			break
		}
		value, end := uint64(b[used+1]), used+2
		if value >= 0x80 {
			long, n := protowire.ConsumeVarint(b[used+1:])
			if n < 0 {
				break
			}
			value, end = long, used+1+n
		}
		switch p := unsafe.Add(m, s.offset); s.kind {
		case aVarint32:
			*(*uint32)(p) = uint32(value)
		case aVarint64:
			*(*uint64)(p) = value
		case aString:
			if value > uint64(len(b)-end) {
				return used
			}
			text := b[end : end+int(value)]
			if !r.vt && !utf8.Valid(text) {
				return used
			}
			*(*string)(p), end = r.string(text), end+len(text)
		}
		used = end
	}
	return used
}
