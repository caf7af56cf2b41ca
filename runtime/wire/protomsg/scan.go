package protomsg

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

// Protobuf's decoders allocate whatever the input asks for, and vtprotobuf's
// recurse as deep as it goes. So the bytes are looked over first.

var (
	errTooDeep   = errors.New("messages nest more than 10000 deep")
	errMalformed = errors.New("malformed protobuf message")
)

// harmless reports whether no input of the given size can pass d's limits.
func (l *layout) harmless(d *wire.Decoder, m proto.Message, size int) bool {
	// A field takes at least two bytes. Package proto limits depth by itself.
	_, unlimited := m.(vtUnmarshaler)
	mayNestTooDeep := unlimited && l.recursive && size/2 > d.DepthLeft()
	return !mayNestTooDeep && !l.anyExtendable && int64(size/2)*l.worstCost <= d.MemoryLeft()
}

// admit charges d for what decoding data will allocate, and reports whether
// that and the depth are within its limits.
func (l *layout) admit(d *wire.Decoder, data []byte) bool {
	cost, _, err := l.scan(data, 0, d.DepthLeft())
	if err != nil {
		d.Fail(fmt.Errorf("%s: %w", l.descriptor.FullName(), err))
		return false
	}
	return d.Charge(cost)
}

// noLayout is that of an unknown group.
var noLayout = &layout{}

// scan reads a message, or a group with the given number, and returns the cost
// of decoding it and the bytes after it.
func (l *layout) scan(b []byte, group protowire.Number, depthLeft int) (cost int64, rest []byte, err error) {
	if depthLeft < 0 {
		return 0, nil, errTooDeep
	}
	for len(b) > 0 {
		number, wireType, n := protowire.ConsumeTag(b)
		if n < 0 {
			return 0, nil, errMalformed
		}
		if wireType == protowire.EndGroupType && number == group {
			return cost, b[n:], nil
		}
		f := l.field(number)
		before := len(b)
		var content int64
		if content, b, err = f.scan(b[n:], number, wireType, depthLeft); err != nil {
			return 0, nil, err
		}
		if !f.takes(wireType) {
			content = unknownCost * int64(before-len(b))
		}
		cost += f.cost + content
	}
	if group != 0 {
		return 0, nil, errMalformed
	}
	return cost, nil, nil
}

// scan reads one value of f.
func (f *field) scan(b []byte, number protowire.Number, wireType protowire.Type, depthLeft int) (cost int64, rest []byte, err error) {
	nested := f.message != nil && f.takes(wireType)
	switch wireType {
	case protowire.StartGroupType:
		if nested {
			return f.message.scan(b, number, depthLeft-1)
		}
		return noLayout.scan(b, number, depthLeft-1)
	case protowire.BytesType:
		payload, n := protowire.ConsumeBytes(b)
		if n < 0 {
			return 0, nil, errMalformed
		}
		cost = int64(len(payload))
		if nested {
			cost, _, err = f.message.scan(payload, 0, depthLeft-1)
		} else if f.takes(protowire.VarintType) {
			cost = 8 * countVarints(payload)
		}
		return cost, b[n:], err
	}
	n := protowire.ConsumeFieldValue(number, wireType, b)
	if n < 0 {
		return 0, nil, errMalformed
	}
	return 0, b[n:], nil
}

func countVarints(b []byte) (n int64) {
	for _, c := range b {
		n += int64(^c >> 7)
	}
	return n
}
