package protomsg

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

// Package proto copies a whole list of numbers for each packed piece of it, so
// a list in many pieces would take quadratic time. Such pieces are rewritten as
// single numbers, which it appends. Encoders write one piece, which stays as it is.

const (
	minUnpacked = 512 // a smaller message has too few pieces to matter
	largePieces = 16  // so many may stay packed
	lengthSize  = 5   // a length is padded to this, to be filled in afterwards
)

// unpack returns data, or its equal with no list in many pieces. If merging,
// the message that it is for may have lists already.
func (l *layout) unpack(d *wire.Decoder, data []byte, merging bool) []byte {
	u := unpacker{large: math.MaxInt}
	if !merging {
		if len(data) < minUnpacked {
			return data
		}
		u.large = len(data) / largePieces
	}
	if u.message(l, data, merging, d.DepthLeft()); !u.needed {
		return data
	}
	if u.size > math.MaxInt32 {
		d.Fail(wire.ErrTooLarge)
		return nil
	}
	if !d.Charge(u.size) {
		return nil
	}
	u.out = make([]byte, 0, u.size)
	u.message(l, data, merging, d.DepthLeft())
	return u.out
}

type unpacker struct {
	large  int    // the size from which a piece stays packed
	out    []byte // nil while it only measures
	size   int64
	needed bool
}

func (u *unpacker) write(b []byte) {
	if u.size += int64(len(b)); u.out != nil {
		u.out = append(u.out, b...)
	}
}

func (u *unpacker) varint(x uint64) {
	u.write(protowire.AppendVarint(make([]byte, 0, 10), x))
}

// message rewrites a message or a group, and returns the bytes after it. What
// is malformed or too deep stays so, for the decoder to refuse.
func (u *unpacker) message(l *layout, b []byte, merging bool, depthLeft int) (rest []byte) {
	var seen uint64 // by field number; a clash only unpacks more
	for len(b) > 0 && depthLeft >= 0 {
		tag, length, end := cutShort(b)
		if end == 0 {
			if tag, length, end = cut(b); end == 0 {
				break
			}
		}
		number, wireType := splitTag(tag)
		f, whole, again := l.field(number), b[:end], false
		b = b[end:]
		packs := f.takes(wireType) && (f.numbers || f.message != nil && f.message.packs)
		if packs {
			bit := uint64(1) << (number % 64)
			// Each element of a list or map is a new message.
			again = (merging || seen&bit != 0) && (f.numbers || f.descriptor.Cardinality() != protoreflect.Repeated)
			seen |= bit
		}
		switch {
		case wireType == protowire.EndGroupType:
			u.write(whole)
			return b
		case wireType == protowire.StartGroupType:
			u.write(whole)
			b = u.message(f.group(), b, again, depthLeft-1)
		case wireType != protowire.BytesType || !packs || f.numbers && (!again || int(length) >= u.large):
			u.write(whole)
		case f.numbers:
			u.numbers(f, whole[end-int(length):])
		default:
			u.varint(tag)
			u.write(make([]byte, lengthSize))
			start := len(u.out)
			u.write(u.message(f.message, whole[end-int(length):], again, depthLeft-1))
			u.fillLength(start)
		}
	}
	u.write(b)
	return nil
}

// fillLength writes the length of what follows start, just before it.
func (u *unpacker) fillLength(start int) {
	if u.out == nil {
		return
	}
	length := len(u.out) - start
	for i := range lengthSize {
		u.out[start-lengthSize+i] = byte(length>>(7*i)) | 0x80
	}
	u.out[start-1] &^= 0x80
}

func (u *unpacker) numbers(f *field, piece []byte) {
	u.needed = true
	number, wireType := f.descriptor.Number(), wireTypeOf(f.descriptor.Kind())
	for len(piece) > 0 {
		n := protowire.ConsumeFieldValue(number, wireType, piece)
		if n < 0 {
			u.varint(protowire.EncodeTag(number, protowire.BytesType))
			u.varint(uint64(len(piece)))
			u.write(piece)
			return
		}
		u.varint(protowire.EncodeTag(number, wireType))
		u.write(piece[:n])
		piece = piece[n:]
	}
}
