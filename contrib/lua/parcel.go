package lua

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	glua "github.com/yuin/gopher-lua"
)

// A sent chunk's arguments travel as data, because the compiler is slow on large
// literals and cannot take deep ones. The receiver calls this global to open them.
const openParcelName = "_parcel"

// Each value starts with a tag. Members of different releases must agree on them.
const (
	tagNil    = 'n'
	tagTrue   = 't'
	tagFalse  = 'f'
	tagNumber = 'd' // then a float64
	tagString = 's' // then a uint32 length, and the bytes
	tagTable  = '{' // then keys and values in turn, up to a nil key
)

// pack appends v to parcel.
func pack(parcel []byte, v glua.LValue, depth int) (_ []byte, err error) {
	switch v := v.(type) {
	case *glua.LNilType:
		parcel = append(parcel, tagNil)
	case glua.LBool:
		tag := byte(tagFalse)
		if v {
			tag = tagTrue
		}
		parcel = append(parcel, tag)
	case glua.LNumber:
		parcel = binary.BigEndian.AppendUint64(append(parcel, tagNumber), math.Float64bits(float64(v)))
	case glua.LString:
		parcel = append(binary.BigEndian.AppendUint32(append(parcel, tagString), uint32(len(v))), v...)
	case *glua.LTable:
		if depth == maxDepth {
			return nil, errTooDeep
		}
		parcel = append(parcel, tagTable)
		for key, item := v.Next(glua.LNil); key != glua.LNil; key, item = v.Next(key) {
			if parcel, err = pack(parcel, key, depth+1); err == nil {
				parcel, err = pack(parcel, item, depth+1)
			}
			if err != nil {
				return nil, err
			}
		}
		parcel = append(parcel, tagNil)
	default:
		if isNull(v) {
			return nil, errors.New("send cannot copy rpc.null")
		}
		return nil, fmt.Errorf("a %s cannot be sent", v.Type())
	}
	if len(parcel) > maxOutput {
		return nil, errLargeValues
	}
	return parcel, nil
}

// openParcel returns the values that were packed in its argument.
func openParcel(l *glua.LState) (count int) {
	parcel := l.CheckString(1)
	if len(parcel) > maxOutput {
		raise(l, errLargeValues)
	}
	for u := (unpacker{l: l, rest: []byte(parcel)}); len(u.rest) > 0; count++ {
		l.Push(u.value(0))
	}
	return count
}

type unpacker struct {
	l     *glua.LState
	rest  []byte
	slots int // of all lists so far, with their gaps
}

const slotBytes = 16

// lengthWith returns the length of a list once it has key. Storing at a high index allocates
// all the slots below it, so they count towards the limit on a copy.
func lengthWith(length int, key glua.LValue) int {
	n, ok := key.(glua.LNumber)
	if !ok || !(n > glua.LNumber(length) && n <= maxList) || n != glua.LNumber(int(n)) {
		return length
	}
	return int(n)
}

func (u *unpacker) lengthen(length int, key glua.LValue) int {
	longer := lengthWith(length, key)
	if u.slots += longer - length; u.slots > maxCopied/slotBytes {
		raise(u.l, errLargeCopy)
	}
	return longer
}

func (u *unpacker) take(n uint32) (taken []byte) {
	if int64(n) > int64(len(u.rest)) {
		u.l.RaiseError("the sent values are cut short")
	}
	taken, u.rest = u.rest[:n], u.rest[n:]
	return taken
}

func (u *unpacker) value(depth int) glua.LValue {
	switch tag := u.take(1)[0]; {
	case tag == tagTrue || tag == tagFalse:
		return glua.LBool(tag == tagTrue)
	case tag == tagNumber:
		return glua.LNumber(math.Float64frombits(binary.BigEndian.Uint64(u.take(8))))
	case tag == tagString:
		return glua.LString(u.take(binary.BigEndian.Uint32(u.take(4))))
	case tag == tagTable && depth < maxDepth:
		table, length := u.l.CreateTable(0, 0), 0
		for key := u.value(depth + 1); key != glua.LNil; key = u.value(depth + 1) {
			length = u.lengthen(length, key)
			u.l.RawSet(table, key, u.value(depth+1))
		}
		return table
	case tag != tagNil:
		u.l.RaiseError("the sent values are damaged")
	}
	return glua.LNil
}
