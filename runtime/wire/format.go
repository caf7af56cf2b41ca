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

// Generic code is compiled in the package that uses it, where the methods of
// package binary are inlined only if they are reached through plain functions.

func put32(b []byte, x uint32) { binary.LittleEndian.PutUint32(b, x) }
func put64(b []byte, x uint64) { binary.LittleEndian.PutUint64(b, x) }
func load32(b []byte) uint32   { return binary.LittleEndian.Uint32(b) }
func load64(b []byte) uint64   { return binary.LittleEndian.Uint64(b) }
