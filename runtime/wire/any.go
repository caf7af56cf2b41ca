package wire

import (
	"encoding/json"
	"fmt"
	"time"
	"unsafe"
)

// An any is a message with one of these fields, or with none for nil. The lock declares it as AnyValue.
const (
	anyBool = iota + 1
	anyString
	anyFloat64
	anyMap
	anyList
	anyNumber
	anyInt
	anyInt8
	anyInt16
	anyInt32
	anyInt64
	anyUint
	anyUint8
	anyUint16
	anyUint32
	anyUint64
	anyFloat32
	anyComplex64
	anyComplex128
	anyBytes
	anyTime
)

// AppendAny appends what JSON decodes to, another scalar, a []byte or a time.Time, with its type.
func AppendAny(e *Encoder, b []byte, field Field, v any) []byte {
	b, mark := e.Open(b, field)
	switch v := v.(type) {
	case nil:
	case bool:
		b = AppendBool(b, anyBool|Always, v)
	case string:
		b = AppendString(e, b, anyString|Always, v)
	case float64:
		b = AppendFloat64(b, anyFloat64|Always, v)
	case map[string]any:
		b = appendAnyMap(e, b, v)
	case []any:
		b = appendAnyList(e, b, v)
	case json.Number:
		b = AppendString(e, b, anyNumber|Always, v)
	case int:
		b = AppendInt(b, anyInt|Always, v)
	case int8:
		b = AppendInt(b, anyInt8|Always, v)
	case int16:
		b = AppendInt(b, anyInt16|Always, v)
	case int32:
		b = AppendInt(b, anyInt32|Always, v)
	case int64:
		b = AppendInt(b, anyInt64|Always, v)
	case uint:
		b = AppendInt(b, anyUint|Always, v)
	case uint8:
		b = AppendInt(b, anyUint8|Always, v)
	case uint16:
		b = AppendInt(b, anyUint16|Always, v)
	case uint32:
		b = AppendInt(b, anyUint32|Always, v)
	case uint64:
		b = AppendInt(b, anyUint64|Always, v)
	case float32:
		b = AppendFloat32(b, anyFloat32|Always, v)
	case complex64:
		b = AppendComplex(e, b, anyComplex64|Always, v)
	case complex128:
		b = AppendComplex(e, b, anyComplex128|Always, v)
	case []byte:
		b = AppendBytes(e, b, anyBytes|Always, v)
	case time.Time:
		b = AppendTime(e, b, anyTime|Always, v)
	default:
		e.failAtPath(fmt.Errorf("a %T cannot travel in an any, which holds only nil, a bool, a number, a string, "+
			"a json.Number, a []byte, a time.Time, a []any or a map[string]any", v))
	}
	return e.Close(b, mark)
}

func appendAnyMap(e *Encoder, b []byte, m map[string]any) []byte {
	b, mark := e.Open(b, anyMap|Always)
	for isKey, entry := range AppendEntries(e, &b, 1, m) {
		if isKey {
			b = AppendString(e, b, 1|Always, entry.Key)
			continue
		}
		PushKey(e, entry.Key)
		b = AppendAny(e, b, 2|Always, entry.Value)
		e.Pop()
	}
	return e.Close(MarkEmptyMap(b, 1, m), mark)
}

func appendAnyList(e *Encoder, b []byte, list []any) []byte {
	b, mark := e.Open(b, anyList|Always)
	for i, v := range list {
		PushIndex(e, i)
		b = AppendAny(e, b, 1|Always, v)
		e.Pop()
	}
	return e.Close(MarkEmptySlice(b, 1, list), mark)
}

// ReadAny reads the current field into *p, whose type is an interface without methods.
func ReadAny[T any](d *Decoder, p *T) {
	var v any
	outer := d.Enter()
	for d.Next() {
		v = readAnyMember(d)
	}
	d.Leave(outer, "")
	*p, _ = v.(T)
}

func readAnyMember(d *Decoder) any {
	switch d.Field() {
	case anyBool:
		return boxed(d, ReadBool[bool])
	case anyString:
		return boxed(d, ReadString[string])
	case anyFloat64:
		return boxed(d, ReadFloat[float64])
	case anyMap:
		return boxed(d, readAnyMap)
	case anyList:
		return boxed(d, readAnyList)
	case anyNumber:
		return boxed(d, ReadString[json.Number])
	case anyInt:
		return boxed(d, ReadInt[int])
	case anyInt8:
		return boxed(d, ReadInt[int8])
	case anyInt16:
		return boxed(d, ReadInt[int16])
	case anyInt32:
		return boxed(d, ReadInt[int32])
	case anyInt64:
		return boxed(d, ReadInt[int64])
	case anyUint:
		return boxed(d, ReadInt[uint])
	case anyUint8:
		return boxed(d, ReadInt[uint8])
	case anyUint16:
		return boxed(d, ReadInt[uint16])
	case anyUint32:
		return boxed(d, ReadInt[uint32])
	case anyUint64:
		return boxed(d, ReadInt[uint64])
	case anyFloat32:
		return boxed(d, ReadFloat[float32])
	case anyComplex64:
		return boxed(d, ReadComplex[complex64])
	case anyComplex128:
		return boxed(d, ReadComplex[complex128])
	case anyBytes:
		return boxed(d, ReadBytes[[]byte])
	case anyTime:
		return boxed(d, ReadTime)
	}
	d.NoMember("any")
	return nil
}

// boxed reads a value, and charges for it and for its copy in the interface.
func boxed[T any](d *Decoder, read func(*Decoder, *T)) any {
	var v T
	d.charge(2, unsafe.Sizeof(v))
	read(d, &v)
	return v
}

func readAnyMap(d *Decoder, m *map[string]any) {
	readWrapper(d, func() { EmptyMap(d, m) }, func() {
		for isKey, entry := range ReadEntries(d, m) {
			if isKey {
				ReadString(d, &entry.Key)
			} else {
				ReadAny(d, &entry.Value)
			}
		}
	})
}

func readAnyList(d *Decoder, list *[]any) {
	readWrapper(d, func() { EmptySlice(list) }, func() { ReadAny(d, Add(d, list)) })
}

// readWrapper reads a message whose one field is a slice or map.
func readWrapper(d *Decoder, makeEmpty, readItem func()) {
	const names = "1:value"
	outer := d.Enter()
	for d.Next() {
		switch d.Field() {
		case 1:
			readItem()
		case EmptyField:
			if d.Emptied() == 1 {
				makeEmpty()
			}
		default:
			d.Skip(names)
		}
	}
	d.Leave(outer, names)
}
