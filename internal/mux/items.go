package mux

import (
	"encoding/binary"

	"github.com/rpcgen/rpcgen/internal/buffer"
)

// Items up to MaxPacked bytes share buffers of about packSize, each after its length.
const (
	MaxPacked  = 2 << 10
	packSize   = 32 << 10
	lengthSize = 2
)

// An Arrival is one item of a stream, or a pack of small ones.
type Arrival struct {
	data   *buffer.Buffer
	packed bool
}

// Whole returns the Arrival of one item, whose buffer it takes over.
func Whole(item *buffer.Buffer) Arrival { return Arrival{data: item} }

// Pack adds a copy of a small item.
func Pack(arrived []Arrival, item []byte) []Arrival {
	if n := len(arrived); n == 0 || !arrived[n-1].packed {
		arrived = append(arrived, Arrival{packed: true})
	} else if arrived[n-1].data.Size()+lengthSize+len(item) > packSize {
		arrived = append(arrived, Arrival{buffer.New(packSize), true})
	}
	last := &arrived[len(arrived)-1]
	b := last.data.WithRoom(last.data.Size() + lengthSize + len(item))
	b.Bytes = append(binary.LittleEndian.AppendUint16(b.Bytes, uint16(len(item))), item...)
	last.data = b
	return arrived
}

// An Unpacker belongs to a stream's receiver.
type Unpacker struct {
	taken   []Arrival
	next    int
	current *buffer.Buffer
	rest    []byte // of a pack
}

// ReleaseSpent frees the last item's buffer, unless that has more.
func (u *Unpacker) ReleaseSpent() {
	if len(u.rest) == 0 {
		u.current.Release()
		u.current, u.rest = nil, nil
	}
}

// Next returns the next item, which is valid until the next call or ReleaseSpent.
func (u *Unpacker) Next() (item []byte, ok bool) {
	if len(u.rest) == 0 {
		if u.ReleaseSpent(); u.next == len(u.taken) {
			return nil, false
		}
		a := u.taken[u.next]
		u.taken[u.next] = Arrival{}
		u.next++
		if u.current = a.data; !a.packed {
			return a.data.Data(), true
		}
		u.rest = a.data.Bytes
	}
	end := lengthSize + int(binary.LittleEndian.Uint16(u.rest))
	item, u.rest = u.rest[lengthSize:end:end], u.rest[end:]
	return item, true
}

// Inflated returns the size of the last item if that is compressed, and otherwise zero.
func (u *Unpacker) Inflated() int { return u.current.InflatedSize() }

// Replace takes over item, in place of the last one, which was not in a pack.
func (u *Unpacker) Replace(item *buffer.Buffer) {
	u.current.Release()
	u.current = item
}

// Refill takes over arrived, once Next has run dry. It returns an empty list for the next arrivals.
func (u *Unpacker) Refill(arrived []Arrival) []Arrival {
	spent := u.taken[:0]
	u.taken, u.next = arrived, 0
	return spent
}

// HasNext reports whether Next would return an item.
func (u *Unpacker) HasNext() bool { return len(u.rest) > 0 || u.next < len(u.taken) }
