package protomsg

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A member describes the exported struct field that holds a message's field. Maps,
// oneofs, groups, lists of numbers and the fields of opaque messages have none.
type member struct {
	tag     uint64 // 0 for none
	offset  uintptr
	kind    protoreflect.Kind
	list    bool
	pointer bool // a number or string with presence
}

// goKinds has what holds each kind of number or string.
var goKinds = map[protoreflect.Kind]reflect.Kind{
	protoreflect.BoolKind: reflect.Bool, protoreflect.EnumKind: reflect.Int32, protoreflect.StringKind: reflect.String,
	protoreflect.Int32Kind: reflect.Int32, protoreflect.Sint32Kind: reflect.Int32, protoreflect.Sfixed32Kind: reflect.Int32,
	protoreflect.Int64Kind: reflect.Int64, protoreflect.Sint64Kind: reflect.Int64, protoreflect.Sfixed64Kind: reflect.Int64,
	protoreflect.Uint32Kind: reflect.Uint32, protoreflect.Fixed32Kind: reflect.Uint32, protoreflect.FloatKind: reflect.Float32,
	protoreflect.Uint64Kind: reflect.Uint64, protoreflect.Fixed64Kind: reflect.Uint64, protoreflect.DoubleKind: reflect.Float64,
}

// findMembers matches l's fields with those of its struct, by tags such as
// `protobuf:"bytes,2,opt,name=title"`.
func (l *layout) findMembers() {
	if l.goType == nil || l.goType.Kind() != reflect.Struct || hasUnknownState(l.goType) {
		return
	}
	for sf := range l.goType.Fields() {
		_, tag, _ := strings.Cut(sf.Tag.Get("protobuf"), ",")
		digits, _, _ := strings.Cut(tag, ",")
		number, _ := strconv.ParseInt(digits, 10, 32) // no field has the number 0
		if f := l.fields[protowire.Number(number)]; f != nil && sf.IsExported() {
			f.member = f.memberFor(sf)
			l.shortcuts.add(f.member)
			l.hasMembers = l.hasMembers || f.tag != 0
		}
	}
}

// bookkeeping has the fields of a generated struct that a reader is known not to need to update.
var bookkeeping = []string{"state", "sizeCache", "unknownFields", "extensionFields"}

// hasUnknownState reports whether t has some other field that is not one of the
// message's, such as a bitmap of those that are present. Writing a field directly
// could leave that out of date, so the library decodes such a struct.
func hasUnknownState(t reflect.Type) bool {
	for sf := range t.Fields() {
		if sf.Tag.Get("protobuf") == "" && sf.Tag.Get("protobuf_oneof") == "" && !slices.Contains(bookkeeping, sf.Name) {
			return true
		}
	}
	return false
}

// memberFor returns sf as a member, if it has just the type that a reader would write there.
func (f *field) memberFor(sf reflect.StructField) member {
	fd, t := f.descriptor, sf.Type
	p := member{offset: sf.Offset, kind: fd.Kind(), list: fd.IsList()}
	p.tag = protowire.EncodeTag(fd.Number(), wireTypeOf(p.kind))
	if p.list {
		if t.Kind() != reflect.Slice || wireTypeOf(p.kind) != protowire.BytesType {
			return member{}
		}
		t = t.Elem()
	}
	var fits bool
	switch p.kind {
	case protoreflect.MessageKind:
		fits = t.Kind() == reflect.Pointer && t.Elem() == f.message.goType
	case protoreflect.BytesKind:
		fits = t == reflect.TypeFor[[]byte]()
	default:
		if p.pointer = fd.HasPresence() && t.Kind() == reflect.Pointer; p.pointer {
			t = t.Elem()
		}
		fits = t.Kind() == goKinds[p.kind] && p.pointer == fd.HasPresence()
	}
	if !fits {
		return member{}
	}
	return p
}
