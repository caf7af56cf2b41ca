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

// gather undoes spread.
func gather(x uint64) uint64 {
	x -= x & 0x7f007f007f007f00 >> 1
	x -= 3 * (x & 0x3fff00003fff0000 >> 2)
	return uint64(uint32(x)) | x>>32<<28
}

// payloads[n] selects the bits of a number from the first n+1 bytes of a varint.
var payloads = [8]uint64{0x7f, 0x7f7f, 0x7f7f7f, 0x7f7f7f7f, 0x7f7f7f7f7f, 0x7f7f7f7f7f7f, 0x7f7f7f7f7f7f7f, 0x7f7f7f7f7f7f7f7f}

// shapes[n] is the varint of a number whose top bit is bit n, without the number.
var shapes = func() (shapes [64]struct {
	continuations uint64
	size          int
}) {
	for n := range 56 {
		shapes[n].continuations, shapes[n].size = continuations&(1<<(n/7*8)-1), n/7+1
	}
	return shapes
}()

// AppendInts appends a packed list of integers.
func AppendInts[S ~[]E, E integer](e *Encoder, b []byte, field Field, s S) []byte {
	if len(s) == 0 {
		return AppendBytes(e, b, field, memory(s))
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
			shape := &shapes[(bits.Len64(x|1)-1)&63]
			put64(out[:], spread(x)|shape.continuations)
			n += shape.size
		default:
			put64(out[:], spread(x)|continuations)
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
	data := packed(d, s)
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

// Multiplying one bit by deBruijn gives the index of its position in positions.
// That is twice as fast here as bits.TrailingZeros64, which waits on old results
// unless the program is built for newer processors.
const deBruijn = 0x03f79d71b4ca8b09

var positions = func() (positions [64]uint8) {
	for i := range uint8(64) {
		positions[uint64(deBruijn)<<i>>58] = i
	}
	return positions
}()

// A block is blockSize bytes of varints, and room to read a word at any of them.
type block [blockSize + 8]byte

const blockSize = 64

// ends has a bit for each byte of b that ends a varint.
func (b *block) ends() (ends uint64) {
	// The product collects the top bits of eight bytes in its top byte.
	const collect = 0x0002040810204081
	for i := 0; i < blockSize; i += 16 {
		ends = ends>>16 | load64(b[i:])&continuations*collect>>56<<48 | load64(b[i+8:])&continuations*collect>>56<<56
	}
	return ^ends
}

// readBlocks fills list, which has an element for each varint of data, up to the
// last bytes or the first fault.
func readBlocks[E integer](list []E, data []byte) (done, used int) {
	for len(data)-used >= len(block{}) && done < len(list) {
		numbers, bytes := readBlock(list[done:], (*block)(data[used:]))
		if numbers == 0 {
			break
		}
		done, used = done+numbers, used+int(bytes)
	}
	return done, used
}

// readBlock finds all the ends in b first, so that reading one number does not
// wait for the one before.
func readBlock[E integer](list []E, b *block) (done int, start uint) {
	ends := b.ends()
	if ends == 1<<blockSize-1 {
		for i := range list[:blockSize] {
			list[i] = E(b[i])
		}
		return blockSize, blockSize
	}
	for ; ends != 0; ends &= ends - 1 {
		x := load64(b[start%blockSize:])
		last := uint(positions[ends&-ends*deBruijn>>58])
		if extra := last - start; extra < 8 {
			x = gather(x & payloads[extra])
		} else if high := load64(b[(last-7)%blockSize:]) >> 48; extra == 8 {
			x = gather(x&^continuations) | high>>8<<56
		} else if extra == 9 && high>>8 <= 1 {
			x = gather(x&^continuations) | high&0x7f<<56 | high>>8<<63
		} else {
			break
		}
		if uint64(E(x)) != x {
			break
		}
		list[done] = E(x)
		done++
		start = last + 1
	}
	return done, start
}

// countVarints returns how many varints end in b.
func countVarints(b []byte) int {
	n := len(b)
	for ; len(b) >= 32; b = b[32:] {
		sums := load64(b)>>7&lowBits + load64(b[8:])>>7&lowBits +
			load64(b[16:])>>7&lowBits + load64(b[24:])>>7&lowBits
		n -= int(sums * lowBits >> 56)
	}
	for _, c := range b {
		n -= int(c >> 7)
	}
	return n
}
