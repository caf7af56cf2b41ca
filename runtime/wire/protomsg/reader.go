package protomsg

import (
	"reflect"
	"slices"
	"unicode/utf8"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/runtime/wire/internal/textblock"
)

// Protobuf's decoders spend most of their time allocating each string and growing
// lists. A reader stores ordinary fields in the struct itself, with short strings
// sharing allocations and each list made at its size. It hands all else, and whatever
// is malformed, to the message's own decoder, which merges it in.
//
// Each message has its own allocation. If a list's elements shared one, a program that
// kept one element would keep all the others alive.

// minMixed is the smallest message for which it is quicker to read some fields here
// and hand over the rest than to hand over all of them.
const minMixed = 512

type reader struct {
	vt   bool // the outermost message has UnmarshalVT, which does not check UTF-8
	text textblock.Block
}

func (r *reader) read(l *layout, m proto.Message, b []byte, depthLeft int) error {
	// Required fields can be checked only by a decoder that sees all of the message.
	if v := reflect.ValueOf(m); !l.anyRequired && !l.anyExtendable && r.enters(l, len(b)) &&
		v.Kind() == reflect.Pointer && v.Type().Elem() == l.goType {
		return r.merge(l, v.UnsafePointer(), b, depthLeft)
	}
	return r.unmarshal(m, b, depthLeft)
}

// enters reports whether to read a message of the given size field by field.
func (r *reader) enters(l *layout, size int) bool {
	return l.plain || size >= minMixed && l.hasMembers && (l.hasVT || !r.vt)
}

func (r *reader) unmarshal(m proto.Message, b []byte, depthLeft int) error {
	if vt, ok := m.(vtUnmarshaler); ok && r.vt {
		return vt.UnmarshalVT(b)
	}
	// Lazy decoding would alias the input.
	return proto.UnmarshalOptions{Merge: true, NoLazyDecoding: true, RecursionLimit: depthLeft + 1}.Unmarshal(b, m)
}

// merge decodes b into the struct at m.
func (r *reader) merge(l *layout, m unsafe.Pointer, b []byte, depthLeft int) error {
	if depthLeft < 0 {
		return errTooDeep
	}
	for {
		if b = b[r.takeShortcuts(&l.shortcuts, m, b):]; len(b) == 0 {
			return nil
		}
		tag, value, end := cutShort(b)
		if end == 0 {
			tag, value, end = cut(b)
		}
		number, wireType := splitTag(tag)
		f := l.field(number)
		var err error
		switch p := unsafe.Add(m, f.offset); {
		case f.tag != tag || end == 0:
			end, err = r.handOver(l, m, b, depthLeft)
		case wireType != protowire.BytesType:
			f.storeNumber(p, value)
		case f.kind == protoreflect.StringKind && (r.vt || utf8.Valid(b[end-int(value):end])):
			*slot[string](f, p, b) = r.string(b[end-int(value) : end])
		case f.kind == protoreflect.BytesKind:
			*slot[[]byte](f, p, b) = append([]byte{}, b[end-int(value):end]...)
		case f.kind == protoreflect.StringKind || !r.enters(f.message, int(value)):
			end, err = r.handOver(l, m, b, depthLeft)
		case f.list && f.message.plain:
			end, err = r.appendMessages(f, p, b, depthLeft-1)
		default:
			inner := slot[unsafe.Pointer](f, p, b)
			if f.list || *inner == nil {
				*inner = reflect.New(f.message.goType).UnsafePointer()
			}
			err = r.merge(f.message, *inner, b[end-int(value):end], depthLeft-1)
		}
		if err != nil {
			return err
		}
		b = b[end:]
	}
}

// handOver gives the message's own decoder the field that b starts with, and
// the next ones that merge would not read, and returns how many bytes they took.
func (r *reader) handOver(l *layout, m unsafe.Pointer, b []byte, depthLeft int) (used int, err error) {
	for used < len(b) {
		tag, value, size := cut(b[used:])
		number, wireType := splitTag(tag)
		if size == 0 || wireType == protowire.StartGroupType {
			size = len(b) - used
		} else if f := l.field(number); used > 0 && f.tag == tag && (f.message == nil || r.enters(f.message, int(value))) {
			break
		}
		used += size
	}
	return used, r.unmarshal(reflect.NewAt(l.goType, m).Interface().(proto.Message), b[:used], depthLeft)
}

// appendMessages decodes the elements that b starts with into the list at p,
// and returns how many bytes they took.
func (r *reader) appendMessages(f *field, p unsafe.Pointer, b []byte, depthLeft int) (used int, err error) {
	if depthLeft < 0 {
		return 0, errTooDeep
	}
	l, list, n := f.message, (*[]unsafe.Pointer)(p), f.run(b)
	*list = slices.Grow(*list, n)
	for ; n > 0 && err == nil; n-- {
		_, length, size := cutShort(b[used:])
		if size == 0 {
			_, length, size = cut(b[used:])
		}
		used += size
		m, fields := reflect.New(l.goType).UnsafePointer(), b[used-int(length):used]
		*list = append(*list, m)
		if taken := r.takeShortcuts(&l.shortcuts, m, fields); taken < len(fields) {
			err = r.merge(l, m, fields[taken:], depthLeft)
		}
	}
	return used, err
}

// run counts the values of f that b starts with.
func (f *field) run(b []byte) (n int) {
	for ; ; n++ {
		tag, _, size := cutShort(b)
		if size == 0 {
			tag, _, size = cut(b)
		}
		if tag != f.tag {
			return n
		}
		b = b[size:]
	}
}

// slot returns where the value that b starts with goes, given the address p of f's member.
func slot[T any](f *field, p unsafe.Pointer, b []byte) *T {
	if f.list || f.pointer {
		return newSlot[T](f, p, b)
	}
	return (*T)(p)
}

func newSlot[T any](f *field, p unsafe.Pointer, b []byte) *T {
	if f.pointer {
		*(**T)(p) = new(T)
		return *(**T)(p)
	}
	list := (*[]T)(p)
	n := len(*list)
	if n == cap(*list) {
		*list = slices.Grow(*list, max(n, f.run(b)))
	}
	*list = (*list)[:n+1]
	return &(*list)[n]
}

func (f *field) storeNumber(p unsafe.Pointer, x uint64) {
	switch f.kind {
	case protoreflect.BoolKind:
		*slot[bool](f, p, nil) = x != 0
	case protoreflect.Sint32Kind:
		*slot[int32](f, p, nil) = int32(protowire.DecodeZigZag(uint64(uint32(x))))
	case protoreflect.Sint64Kind:
		*slot[int64](f, p, nil) = protowire.DecodeZigZag(x)
	case protoreflect.Int64Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		*slot[uint64](f, p, nil) = x
	default:
		*slot[uint32](f, p, nil) = uint32(x)
	}
}

// string copies text, whose capacity is the rest of the outermost protobuf message.
func (r *reader) string(text []byte) string {
	if r.text.Fits(len(text)) {
		return r.text.Add(text)
	}
	return r.text.Open(text, r.text.Need(text))
}
