package mux

import (
	"maps"
	"slices"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/ring"
)

// bulkBatch is how many bytes of the bulk lane go in one write.
const bulkBatch = 4 * frame.PartSize

// maxCopied is the size up to which a copy costs less than a buffer of its own in a write.
const maxCopied = 4 << 10

// maxOvertaking is how many waiting messages are passed over in the search for shorter ones.
const maxOvertaking = 64

// A BulkQueue holds the large messages and stream frames that wait for the bulk lane.
// Calls take turns, a part at a time, so a long message does not hold up a short one. But messages of
// about one length go one after the other. Taking turns, all would arrive at the end, and keep the peer idle till then.
type BulkQueue struct {
	Memory *buffer.Share
	// Removed is told of each piece that has been gathered or dropped. Kind is that
	// of a large message's last frame, and zero for small frames.
	Removed func(f *Flow, kind frame.Kind, weight int)
	// Budget bounds the large messages that the peer is putting together at once.
	Budget int

	flows map[uint64]*Flow
	turns ring.List[Flow]
	held  ring.List[Flow] // until a large message has been sent
	begun int             // the sizes of the large messages that have begun
	lead  int             // the size of the leading one, or zero; others may begin beside it only if they are at most half as long
}

// A Flow is what one call has in a BulkQueue.
type Flow struct {
	ID uint64
	// Awaited is where the queue's owner notes that a sender waits for the flow to shrink.
	Awaited bool

	turn   ring.Link[Flow]
	pieces []piece
	bytes  int
}

// Bytes returns the weight of the flow's pieces, which is zero for a nil flow.
func (f *Flow) Bytes() int {
	if f == nil {
		return 0
	}
	return f.bytes
}

// A piece is a run of whole frames or, if last.Kind is set, one large message.
type piece struct {
	data         *buffer.Buffer
	weight       int
	last         frame.Frame // ends the large message
	begun, leads bool
	sent         int
}

// Empty reports whether there is nothing to gather.
func (q *BulkQueue) Empty() bool { return len(q.flows) == 0 }

// Bytes returns the weight of all flows, and visits each of them for that.
func (q *BulkQueue) Bytes() (bytes int) {
	for _, f := range q.flows {
		bytes += f.bytes
	}
	return bytes
}

// Find returns a call's flow, or nil.
func (q *BulkQueue) Find(id uint64) *Flow { return q.flows[id] }

// Open returns a call's flow, to which Send or SendLarge must add something.
func (q *BulkQueue) Open(id uint64) *Flow {
	f := q.flows[id]
	if f == nil {
		if q.flows == nil {
			q.flows = map[uint64]*Flow{}
		}
		f = &Flow{ID: id}
		q.flows[id] = f
		q.turns.Push(&f.turn, f)
	}
	return f
}

// Send adds a small frame to f.
func (q *BulkQueue) Send(f *Flow, small *frame.Frame) {
	if n := len(f.pieces); n == 0 || f.pieces[n-1].last.Kind != 0 {
		f.pieces = append(f.pieces, piece{})
	} else if f.pieces[n-1].weight+small.MaxEncodedSize() > frame.PartSize {
		// The last piece filled up, so allocate the next at full size.
		f.pieces = append(f.pieces, piece{data: buffer.New(frame.PartSize)})
	}
	p := &f.pieces[len(f.pieces)-1]
	p.data = appendFrame(p.data, small)
	q.charge(f, p.data.Size()-p.weight)
	p.weight = p.data.Size()
}

// SendLarge takes over message, and adds it to f as parts that end with last.
// Weight is what it counts for: less than its size if other calls share it.
func (q *BulkQueue) SendLarge(f *Flow, last frame.Frame, message *buffer.Buffer, weight int) {
	f.pieces = append(f.pieces, piece{data: message, weight: weight, last: last})
	q.charge(f, weight)
}

func (q *BulkQueue) charge(f *Flow, bytes int) {
	q.Memory.Charge(bytes)
	f.bytes += bytes
}

// Drop removes a call's flow, if it has one.
func (q *BulkQueue) Drop(id uint64) {
	if len(q.flows) == 0 {
		return
	}
	if f := q.flows[id]; f != nil {
		for i := range f.pieces {
			q.remove(f, &f.pieces[i])
		}
		f.turn.Remove()
		delete(q.flows, id)
	}
}

// DropAll empties the queue.
func (q *BulkQueue) DropAll() {
	for _, id := range slices.Sorted(maps.Keys(q.flows)) {
		q.Drop(id)
	}
}

func (q *BulkQueue) remove(f *Flow, p *piece) {
	if p.begun {
		if q.begun -= p.data.Size(); p.leads {
			q.lead = 0
		}
		q.releaseHeld()
	}
	p.data.Release()
	q.charge(f, -p.weight)
	q.Removed(f, p.last.Kind, p.weight)
	*p = piece{}
}

// Gather adds the flows' next turns to batch. It copies only what is small.
func (q *BulkQueue) Gather(batch buffer.Chain) buffer.Chain {
	for batch.Size() < bulkBatch-frame.PartSize/2 {
		f := q.turns.Pop()
		if f == nil {
			break
		}
		if p := &f.pieces[0]; p.hasParts() && !p.begun && !q.begin(p, q.held.Front() == nil) {
			q.held.Push(&f.turn, f)
			continue
		}
		var done bool
		if batch, done = f.pieces[0].appendTurn(batch); done {
			q.remove(f, &f.pieces[0])
			f.pieces = f.pieces[1:]
		}
		if len(f.pieces) > 0 {
			q.turns.Push(&f.turn, f)
		} else {
			delete(q.flows, f.ID)
		}
	}
	return batch
}

// begin reports whether p may be sent now. First says that no message has waited longer. The budget always has room for one.
func (q *BulkQueue) begin(p *piece, first bool) bool {
	size := p.data.Size()
	leads := q.lead == 0 && first
	if p.begun = (leads || size <= q.lead/2) && (q.begun == 0 || size <= q.Budget-q.begun); p.begun {
		if q.begun += size; leads {
			p.leads, q.lead = true, size
		}
	}
	return p.begun
}

// releaseHeld follows the end of a large message.
func (q *BulkQueue) releaseHeld() {
	first, most := true, maxOvertaking
	for f := range q.held.All() {
		if q.begin(&f.pieces[0], first) {
			f.turn.Remove()
			q.turns.Push(&f.turn, f)
		} else if first, most = false, most-1; most == 0 {
			return
		}
	}
}

func (p *piece) hasParts() bool { return p.last.Kind != 0 && p.data.Size() > frame.PartSize }

func (p *piece) appendTurn(batch buffer.Chain) (_ buffer.Chain, done bool) {
	rest := p.data.Size() - p.sent
	size := min(rest, frame.PartSize)
	if p.last.Kind == 0 {
		size = rest
	} else {
		header := p.last
		if size < rest {
			header = frame.Frame{Kind: frame.Part, ID: p.last.ID}
			if p.sent == 0 {
				header.Size = uint64(rest)
			}
		}
		batch = withRoom(batch, header.MaxEncodedSize())
		last := batch[len(batch)-1]
		last.Bytes = header.AppendBefore(last.Bytes, size)
	}
	if size > maxCopied {
		batch = batch.Add(p.data.View(p.sent, p.sent+size))
	} else {
		batch = withRoom(batch, size)
		batch[len(batch)-1].Append(p.data.Data()[p.sent : p.sent+size])
	}
	p.sent += size
	return batch, size == rest
}

// withRoom returns batch with a last buffer that can take so many more bytes.
func withRoom(batch buffer.Chain, bytes int) buffer.Chain {
	last := len(batch) - 1
	if last < 0 || batch[last].Size() > maxCopied && cap(batch[last].Bytes)-batch[last].Size() < bytes {
		return batch.Add(buffer.New(bytes))
	}
	batch[last] = batch[last].WithRoom(batch[last].Size() + bytes)
	return batch
}
