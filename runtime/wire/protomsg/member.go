package protomsg

import (
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A place is the exported struct field that holds a message's field. Maps,
// oneofs, groups, lists of numbers and the fields of opaque messages have none.
type place struct {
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

// findPlaces matches l's fields with those of its struct, by tags such as
// `protobuf:"bytes,2,opt,name=title"`.
func (l *layout) findPlaces() {
	if l.goType == nil || l.goType.Kind() != reflect.Struct {
		return
	}
	for member := range l.goType.Fields() {
		_, tag, _ := strings.Cut(member.Tag.Get("protobuf"), ",")
		digits, _, _ := strings.Cut(tag, ",")
		number, _ := strconv.ParseInt(digits, 10, 32) // no field has the number 0
		if f := l.fields[protowire.Number(number)]; f != nil && member.IsExported() {
			f.place = f.placeIn(member)
			l.shortcuts.add(f.place)
			l.placed = l.placed || f.tag != 0
		}
	}
}

// placeIn returns member as a place, if it has just the type that a reader would write there.
func (f *field) placeIn(member reflect.StructField) place {
	fd, t := f.descriptor, member.Type
	p := place{offset: member.Offset, kind: fd.Kind(), list: fd.IsList()}
	p.tag = protowire.EncodeTag(fd.Number(), wireTypeOf(p.kind))
	if p.list {
		if t.Kind() != reflect.Slice || wireTypeOf(p.kind) != protowire.BytesType {
			return place{}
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
		return place{}
	}
	return p
}
