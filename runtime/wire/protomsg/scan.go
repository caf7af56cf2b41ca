package protomsg

import (
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

// Protobuf's decoders allocate whatever the input asks for, and vtprotobuf's
// recurse as deep as it goes. So the bytes are looked over first, unless no
// input of their size could pass the limits.

var (
	errTooDeep   = errors.New("messages nest more than 10000 deep")
	errMalformed = errors.New("malformed protobuf message")
)

// minEstimated is the size under which a scan is quicker than noting an estimate.
const minEstimated = 128

// admit charges d for what decoding data will allocate, and reports whether
// that and the depth are within its limits.
func (l *layout) admit(d *wire.Decoder, data []byte, vt, endsInput bool) (bool, error) {
	// A field takes at least two bytes. Package proto limits depth by itself.
	fields, depthLeft := (len(data)+1)/2, d.DepthLeft()
	mayNestTooDeep := vt && fields > depthLeft && (l.recursive || l.types > depthLeft)
	if !mayNestTooDeep && !l.anyExtendable {
		worst := int64(fields) * (l.worstCost + 2*unknownCost)
		if endsInput && worst <= d.MemoryLeft()/2 {
			return d.Charge(worst), nil // overcharging is harmless, since no field follows
		}
		if len(data) >= minEstimated && d.ChargeAtMost(worst, func() int64 {
			if cost, _, err := l.scan(data, 0, depthLeft); err == nil {
				return cost
			}
			return worst
		}) {
			return true, nil
		}
	}
	cost, _, err := l.scan(data, 0, depthLeft)
	return err == nil && d.Charge(cost), err
}

// scan reads a message, or a group with the given number, and returns the cost
// of decoding it and the bytes after it.
func (l *layout) scan(b []byte, group protowire.Number, depthLeft int) (cost int64, rest []byte, err error) {
	if depthLeft < 0 {
		return 0, nil, errTooDeep
	}
	for len(b) > 0 {
		tag, value, end := cutShort(b)
		if end == 0 {
			if tag, value, end = cut(b); end == 0 {
				return 0, nil, errMalformed
			}
		}
		number, wireType := splitTag(tag)
		f, rest := l.field(number), b[end:]
		var content int64
		switch wireType {
		case protowire.EndGroupType:
			if number != group {
				return 0, nil, errMalformed
			}
			return cost, rest, nil
		case protowire.StartGroupType:
			content, rest, err = f.group().scan(rest, number, depthLeft-1)
		case protowire.BytesType:
			switch payload := b[end-int(value) : end]; {
			case f.message != nil && f.takes(wireType):
				content, _, err = f.message.scan(payload, 0, depthLeft-1)
			case f.takes(protowire.VarintType):
				content = 8 * countVarints(payload)
			default:
				content = int64(value)
			}
		}
		if err != nil {
			return 0, nil, err
		}
		if !f.takes(wireType) {
			content = unknownCost * int64(len(b)-len(rest))
		}
		cost, b = cost+f.cost+content, rest
	}
	if group != 0 {
		return 0, nil, errMalformed
	}
	return cost, nil, nil
}

// cut reads the field that b starts with, up to end, which is 0 if it is
// malformed. The value of a length-delimited field is its length, and a
// group's start and end are fields without one.
func cut(b []byte) (tag, value uint64, end int) {
	if len(b) > 0 && b[0] >= 1<<3 && b[0] < 0x80 {
		tag, end = uint64(b[0]), 1
	} else if tag, end = protowire.ConsumeVarint(b); end < 0 || tag < 1<<3 || tag>>3 > math.MaxInt32 {
		return 0, 0, 0
	}
	n := -1
	switch b = b[end:]; protowire.Type(tag & 7) {
	case protowire.VarintType:
		value, n = protowire.ConsumeVarint(b)
	case protowire.BytesType:
		b, n = protowire.ConsumeBytes(b)
		value = uint64(len(b))
	case protowire.Fixed64Type:
		value, n = protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		var x uint32
		x, n = protowire.ConsumeFixed32(b)
		value = uint64(x)
	case protowire.StartGroupType, protowire.EndGroupType:
		n = 0
	}
	if n < 0 {
		return 0, 0, 0
	}
	return tag, value, end + n
}

// cutShort is the part of cut that can be inlined: it reads only a varint or a
// length of one byte, after a tag of one byte.
func cutShort(b []byte) (tag, value uint64, end int) {
	if len(b) < 2 {
		return 0, 0, 0
	}
	tag, value, end = uint64(b[0]), uint64(b[1]), 2
	if tag&7 == uint64(protowire.BytesType) {
		end += int(value)
	}
	if tag&0x85|value&0x80 != 0 || tag < 1<<3 || end > len(b) {
		return 0, 0, 0
	}
	return tag, value, end
}

// splitTag is protowire.DecodeTag for a tag that cut has checked.
func splitTag(tag uint64) (protowire.Number, protowire.Type) {
	return protowire.Number(tag >> 3), protowire.Type(tag & 7)
}

func countVarints(b []byte) (n int64) {
	for _, c := range b {
		n += int64(^c >> 7)
	}
	return n
}
