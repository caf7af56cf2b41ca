// Package textblock lets the short strings of one message share allocations.
package textblock

import "unsafe"

const (
	// size is the most memory that a string keeps alive, unless it is longer itself.
	size = 64
	// maxOpener is the longest string that leaves enough of a new block to others.
	maxOpener = size / 2
)

// A Block is the unused part of the allocation that strings are sharing. Its zero
// value is for a message's first string.
type Block struct{ free []byte }

// Fits reports whether [Block.Add] has room for a string of n bytes.
func (b *Block) Fits(n int) bool { return uint(n-1) < uint(len(b.free)) }

// Add copies text, which must fit.
func (b *Block) Add(text []byte) string {
	rest := len(b.free) - len(text)
	kept := b.free[rest:]
	b.free = b.free[:rest]
	copy(kept, text)
	return unsafe.String(unsafe.SliceData(kept), len(text))
}

// Need returns how many bytes to allocate for text, which does not fit. The spare
// capacity of text is the input after it.
func (b *Block) Need(text []byte) int {
	switch {
	case !opens(text):
		return len(text)
	case b.free == nil && cap(text) > size:
		// The first string is often the only one, and often a key that is kept.
		return withFollowers(text)
	}
	return min(size, cap(text))
}

// Open copies text to a new allocation of n bytes, as [Block.Need] has said.
func (b *Block) Open(text []byte, n int) string {
	if !opens(text) {
		return string(text)
	}
	b.free = make([]byte, n)
	return b.Add(text)
}

// opens reports whether text is worth a new block. Go allocates nothing for a single byte.
func opens(text []byte) bool { return len(text) > 1 && len(text) <= maxOpener }

// withFollowers adds to the length of text those of the next fields that may be
// strings, as far as they fit in a block. It only guesses, so it stops at a long tag.
func withFollowers(text []byte) int {
	const varint, fixed64, delimited, fixed32 = 0, 1, 2, 5
	total, after := len(text), text[len(text):min(cap(text), 2*size)]
	for i := 0; i+1 < len(after); {
		switch after[i] & 0x87 {
		case delimited:
			n := int(after[i+1])
			if total+n > size {
				return total
			}
			total, i = total+n, i+2+n
		case varint:
			for i += 2; i < len(after) && after[i-1] >= 0x80; i++ {
			}
		case fixed64:
			i += 9
		case fixed32:
			i += 5
		default:
			return total
		}
	}
	return total
}
