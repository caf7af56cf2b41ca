package detour

import (
	"slices"

	"github.com/rpcgen/rpcgen/internal/buffer"
)

// Batches up to maxPacked that come behind others are copied into buffers of packSize, so that each does not keep a buffer of its own.
const maxPacked, packSize = 2 << 10, 32 << 10

// unconfirmed holds what has been sent by a road, and may have to be repeated.
type unconfirmed struct {
	batches buffer.Chain
	room    int // the memory that they take
	// The offsets at which they begin and end, and how far the peer has confirmed.
	first, end, confirmed uint64
}

func (u *unconfirmed) keep(batch buffer.Chain) {
	size, last := batch.Size(), len(u.batches)-1
	u.end += uint64(size)
	switch {
	case len(batch) != 1 || size > maxPacked || last < 0:
		for _, b := range batch {
			u.add(b.Share())
		}
	case cap(u.batches[last].Bytes)-u.batches[last].Size() >= size:
		u.batches[last].Append(batch[0].Bytes)
	default:
		u.add(buffer.New(packSize).Append(batch[0].Bytes))
	}
}

func (u *unconfirmed) add(b *buffer.Buffer) {
	u.batches = append(u.batches, b)
	u.room += cap(b.Bytes)
}

// exceeds reports whether the batches take more memory than limit. Half-empty buffers can do so with
// too few bytes for the peer to confirm at once, so those do not count as too many.
func (u *unconfirmed) exceeds(limit int) bool {
	return u.room > limit && u.end-u.confirmed > 2*confirmEvery
}

// confirm frees the batches before offset, and reports whether that is news.
func (u *unconfirmed) confirm(offset uint64) bool {
	if offset <= u.confirmed || offset > u.end {
		return false
	}
	for u.confirmed = offset; len(u.batches) > 0 && u.first+uint64(u.batches[0].Size()) <= offset; {
		u.dropFirst()
	}
	return true
}

func (u *unconfirmed) dropFirst() {
	b := u.batches[0]
	if u.batches[0] = nil; len(u.batches) > 1 {
		u.batches = u.batches[1:]
	} else {
		u.batches = u.batches[:0] // a lone call then allocates nothing
	}
	u.first += uint64(b.Size())
	u.room -= cap(b.Bytes)
	b.Release()
}

// repeatAfter empties u, and returns first followed by all that it held.
func (u *unconfirmed) repeatAfter(first *buffer.Buffer) buffer.Chain {
	all := slices.Concat(buffer.Chain{first}, u.batches)
	u.batches, u.room = nil, 0
	return all
}
