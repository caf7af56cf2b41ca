package wire

import (
	"bytes"
	"errors"
	"fmt"
)

var errNil = errors.New("a nil pointer where a value is needed")

// Unknown carries the fields that a struct's type does not declare. Give a
// struct a field of this type, and a program that decodes a value from a newer
// peer and encodes it again passes the new fields on.
//
// The fields have the numbers of one struct in one package's lock. Encoding them
// as part of another struct, or with another package's generated code, is an error.
type Unknown struct {
	fields  []byte
	message string // the one that the fields were read in
}

// AppendUnknown appends the fields that u carries to the named message.
func AppendUnknown(e *Encoder, b []byte, u Unknown, message string) []byte {
	if len(u.fields) > 0 && u.message != message {
		e.Fail(fmt.Errorf("a wire.Unknown holds fields of %s, whose numbers mean something else in %s", u.message, message))
	}
	e.Need(b, len(u.fields))
	return append(b, u.fields...)
}

// ReadUnknown is [Decoder.Skip], but keeps the field of the named message in u.
func ReadUnknown(d *Decoder, u *Unknown, names, message string) {
	tag, start := uint64(d.tag), d.pos
	d.Skip(names)
	if d.err == nil && d.Field() < nilField && reserve(d, &u.fields, varintSize(tag)+d.pos-start) {
		n := len(u.fields)
		field := append(appendVarint(u.fields[n:], tag), d.buf[start:d.pos]...)
		u.fields, u.message = u.fields[:n+len(field)], message
	}
}

// MarkCritical announces a critical field if it was written, which is so if b
// is longer than before. The marker is the field's number, a colon and its name.
func MarkCritical(e *Encoder, b, before []byte, marker string) []byte {
	if len(b) == len(before) {
		return b
	}
	return AppendString(e, b, criticalField, marker)
}

// Skip passes over the current field, which the caller does not know. It fails
// if that announces a critical field missing from names; see [Decoder.Leave].
func (d *Decoder) Skip(names string) {
	switch d.Field() {
	case criticalField:
		marker := d.payload()
		number, _, _ := bytes.Cut(marker, []byte(":"))
		if _, ok := fieldName(names, string(number)); !ok && d.err == nil {
			d.tag = 0
			d.Fail(fmt.Errorf("the critical field %.80q is set, and this program does not know it", string(marker)))
		}
	case nilField:
		var isNil bool
		if ReadBool(d, &isNil); isNil {
			d.tag = 0
			d.Fail(errNil)
		}
	default:
		d.skip()
	}
}

func (d *Decoder) skip() {
	if d.Field() == 0 {
		d.Fail(errTag)
		return
	}
	switch d.tag & 7 {
	case typeVarint:
		d.varint()
	case typeFixed64:
		d.take(8)
	case typeBytes:
		d.payload()
	case typeStartGroup:
		d.skipGroup()
	case typeFixed32:
		d.take(4)
	default:
		d.Fail(errTag)
	}
}

func (d *Decoder) skipGroup() {
	start := d.tag
	if d.depth++; d.depth > maxDepth {
		d.Fail(errTooDeep)
	}
	for {
		if !d.Next() {
			d.Fail(errTruncated)
			break
		}
		if d.tag == start&^7|typeEndGroup {
			break
		}
		d.skip()
	}
	d.tag = start
	d.depth--
}
