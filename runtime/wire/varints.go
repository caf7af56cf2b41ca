package wire

import (
	"encoding/binary"
	"math/bits"
)

// Packed integers are handled a word at a time, without branching on their
// lengths, which vary too much to predict.

const (
	// continuations has the top bit of each of eight varint bytes.
	continuations = 0x8080808080808080
	lowBits       = 0x0101010101010101
)

// spread puts each 7 bits of x, which has at most 56, in a byte of their own.
func spread(x uint64) uint64 {
	x = x&0x000000000fffffff | x&0x00fffffff0000000<<4
	x += 3 * (x & 0x0fffc0000fffc000)
	return x + x&0x3f803f803f803f80
}

// gather undoes spread, and ignores the top bit of each byte.
func gather(x uint64) uint64 {
	x = x&0x007f007f007f007f | x&0x7f007f007f007f00>>1
	x = x&0x00003fff00003fff | x&0x3fff00003fff0000>>2
	return uint64(uint32(x)) | x>>32<<28
}

// AppendInts appends a packed list of integers.
func AppendInts[S ~[]E, E integer](e *Encoder, b []byte, field Field, s S) []byte {
	if len(s) == 0 {
		return b
	}
	e.Need(b, len(s))
	b = append(appendVarint(b, field.tag(typeBytes)), 0)
	body := len(b)
	for len(s) > 0 {
		sure := min(len(s), (cap(b)-len(b))/binary.MaxVarintLen64)
		if sure == 0 {
			b, s = appendVarint(b, uint64(s[0])), s[1:]
			continue
		}
		b, s = b[:len(b)+putVarints(b[len(b):cap(b)], s[:sure])], s[sure:]
	}
	return closeLength(b, body)
}

// putVarints writes s to room, which has 10 bytes for each element, and returns
// how many bytes it used.
func putVarints[E integer](room []byte, s []E) (n int) {
	for _, v := range s {
		out := (*[binary.MaxVarintLen64]byte)(room[n : n+binary.MaxVarintLen64])
		switch x := uint64(v); {
		case x < 0x80:
			out[0] = byte(x)
			n++
		case x < 1<<56:
			word := spread(x)
			// A byte continues if any above it is not zero.
			more := (word + ^uint64(continuations)) & continuations >> 8
			more |= more >> 8
			more |= more >> 16
			more |= more >> 32
			binary.LittleEndian.PutUint64(out[:], word|more)
			n += int(more>>7*lowBits>>56) + 1
		default:
			binary.LittleEndian.PutUint64(out[:], spread(x)|continuations)
			out[8], out[9] = byte(x>>56), 1
			n += 9 + int(x>>63)
		}
	}
	return n
}

// ReadInts appends the integers of the current field, packed or not, to *s.
func ReadInts[S ~[]E, E integer](d *Decoder, s *S) {
	if !d.is(typeBytes) {
		ReadInt(d, Add(d, s))
		return
	}
	data := d.payload()
	if len(data) > 0 && data[len(data)-1] >= 0x80 {
		d.Fail(errTruncated)
		return
	}
	list := extend(d, s, countVarints(data))
	done, used := readBlocks(list, data)
	for data = data[used:]; done < len(list); done++ {
		x, n := binary.Uvarint(data)
		if n <= 0 {
			d.Fail(errVarint)
			return
		}
		if uint64(E(x)) != x {
			failRange[E](d, x)
			return
		}
		list[done], data = E(x), data[n:]
	}
}

// readBlocks fills list from data, 64 bytes at a time, up to the last bytes or
// the first fault. It finds all the ends in a block first, so that reading one
// number does not wait for the one before.
func readBlocks[E integer](list []E, data []byte) (done, used int) {
	const size = 64
	for len(data)-used >= size+binary.MaxVarintLen64 && done < len(list) {
		block := (*[size + binary.MaxVarintLen64]byte)(data[used:])
		var ends uint64
		for i := 0; i < size; i += 8 {
			// The product collects the top bits of the bytes in its top byte.
			ends = ends>>8 | (^binary.LittleEndian.Uint64(block[i:])&continuations)*0x0002040810204081&(0xff<<56)
		}
		if ends == 0 {
			break
		}
		if ends == 1<<size-1 {
			for i := range list[done : done+size] {
				list[done+i] = E(block[i])
			}
			done, used = done+size, used+size
			continue
		}
		start := 0
		for ; ends != 0; ends &= ends - 1 {
			last := bits.TrailingZeros64(ends)
			x := binary.LittleEndian.Uint64(block[start&(size-1):])
			if last-start < 8 {
				stops := ^x & continuations
				x = gather(x & (stops ^ (stops - 1)))
			} else if top := uint64(block[last]); last-start == 8 {
				x = gather(x) | top<<56
			} else if last-start == 9 && top <= 1 {
				x = gather(x) | uint64(block[last-1]&0x7f)<<56 | top<<63
			} else {
				return done, used + start
			}
			if uint64(E(x)) != x {
				return done, used + start
			}
			list[done] = E(x)
			done++
			start = last + 1
		}
		used += start
	}
	return done, used
}

// countVarints returns how many varints end in b.
func countVarints(b []byte) int {
	n := len(b)
	for ; len(b) >= 32; b = b[32:] {
		sums := binary.LittleEndian.Uint64(b)>>7&lowBits + binary.LittleEndian.Uint64(b[8:])>>7&lowBits +
			binary.LittleEndian.Uint64(b[16:])>>7&lowBits + binary.LittleEndian.Uint64(b[24:])>>7&lowBits
		n -= int(sums * lowBits >> 56)
	}
	for _, c := range b {
		n -= int(c >> 7)
	}
	return n
}
