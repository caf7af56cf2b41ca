package engine

import "encoding/binary"

// Items up to maxPacked bytes share buffers of about packSize, each after its length.
const (
	maxPacked  = 2 << 10
	packSize   = 32 << 10
	lengthSize = 2
)

// An arrival is one item of a stream, or a pack of small ones.
type arrival struct {
	data   *Buffer
	packed bool
}

func pack(arrived []arrival, item []byte) []arrival {
	if n := len(arrived); n == 0 || !arrived[n-1].packed {
		arrived = append(arrived, arrival{packed: true})
	} else if arrived[n-1].data.size()+lengthSize+len(item) > packSize {
		arrived = append(arrived, arrival{newBuffer(packSize), true})
	}
	last := &arrived[len(arrived)-1]
	b := last.data.withRoom(last.data.size() + lengthSize + len(item))
	b.bytes = append(binary.LittleEndian.AppendUint16(b.bytes, uint16(len(item))), item...)
	last.data = b
	return arrived
}

// An unpacker belongs to a stream's receiver.
type unpacker struct {
	taken   []arrival
	next    int
	current *Buffer
	rest    []byte // of a pack
}

// releaseSpent frees the last item's buffer, unless that has more.
func (u *unpacker) releaseSpent() {
	if len(u.rest) == 0 {
		u.current.release()
		u.current, u.rest = nil, nil
	}
}

// item returns the next one, which is valid until the next call or releaseSpent.
func (u *unpacker) item() (item []byte, ok bool) {
	if len(u.rest) == 0 {
		if u.releaseSpent(); u.next == len(u.taken) {
			return nil, false
		}
		a := u.taken[u.next]
		u.taken[u.next] = arrival{}
		u.next++
		if u.current = a.data; !a.packed {
			return a.data.data(), true
		}
		u.rest = a.data.bytes
	}
	end := lengthSize + int(binary.LittleEndian.Uint16(u.rest))
	item, u.rest = u.rest[lengthSize:end:end], u.rest[end:]
	return item, true
}
