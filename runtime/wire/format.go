package wire

import (
	"encoding/binary"
	"math/bits"
)

// The wire types of the protobuf format.
const (
	typeVarint     = 0
	typeFixed64    = 1
	typeBytes      = 2
	typeStartGroup = 3
	typeEndGroup   = 4
	typeFixed32    = 5
)

const (
	maxField = 1<<29 - 1
	// nilField is the only field of a message that stands for a nil pointer.
	nilField = maxField - 1
	// criticalField lists the critical fields that a message holds.
	criticalField = maxField
	// continuations has the top bit of each of eight varint bytes.
	continuations = 0x8080808080808080
)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

type float interface{ ~float32 | ~float64 }

// A Field is the number of a field to encode. A value that is zero is left out
// unless the number is combined with [Always]. The number 0 stands for the
// outermost message, which has no tag or length.
type Field uint32

// Always marks a field that is written even if its value is zero: an element,
// a union member or what a pointer points to.
const Always Field = 1 << 31

// tag shifts Always out.
func (f Field) tag(wireType Field) uint64 { return uint64(f<<3 | wireType) }

func zigzag(x int64) uint64   { return uint64(x<<1 ^ x>>63) }
func unzigzag(x uint64) int64 { return int64(x>>1) ^ -int64(x&1) }

func varintSize(x uint64) int { return int(uint(bits.Len64(x))*9+64) / 64 }

func appendVarint(b []byte, x uint64) []byte {
	for x >= 0x80 {
		b = append(b, byte(x)|0x80)
		x >>= 7
	}
	return append(b, byte(x))
}

// spread puts each 7 bits of x, which has at most 56, in a byte of their own.
func spread(x uint64) uint64 {
	x = x&0x000000000fffffff | x&0x00fffffff0000000<<4
	x = x&0x00003fff00003fff | x&0x0fffc0000fffc000<<2
	return x&0x007f007f007f007f | x&0x3f803f803f803f80<<1
}

// gather undoes spread, and ignores the top bit of each byte.
func gather(x uint64) uint64 {
	x = x&0x007f007f007f007f | x&0x7f007f007f007f00>>1
	x = x&0x00003fff00003fff | x&0x3fff00003fff0000>>2
	return x&0x000000000fffffff | x&0x0fffffff00000000>>4
}

// wordVarint reads a varint from the 8 bytes of word, with no branch that
// depends on its length. A size over 8 means that the varint goes on.
func wordVarint(word uint64) (x uint64, size int) {
	ends := ^word & continuations
	return gather(word & (ends ^ (ends - 1))), bits.TrailingZeros64(ends)/8 + 1
}

// countVarints returns how many varints end in b.
func countVarints(b []byte) int {
	n := len(b)
	for ; len(b) >= 8; b = b[8:] {
		n -= bits.OnesCount64(binary.LittleEndian.Uint64(b) & continuations)
	}
	for _, c := range b {
		n -= int(c >> 7)
	}
	return n
}
