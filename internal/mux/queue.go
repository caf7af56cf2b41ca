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

// An OrderedQueue holds the frames that wait for the ordered lane.
type OrderedQueue struct {
	Memory *buffer.Share

	out    *buffer.Buffer
	frames int
	usual  int // room enough for recent writes
}

// Bytes returns how much is queued.
func (q *OrderedQueue) Bytes() int { return q.out.Size() }

// Send queues f, and returns how many frames are now queued.
func (q *OrderedQueue) Send(f *frame.Frame) (frames int) {
	if q.out == nil {
		q.out = buffer.New(buffer.NextPowerOfTwo(q.usual))
	}
	before := len(q.out.Bytes)
	q.out = appendFrame(q.out, f)
	q.Memory.Charge(len(q.out.Bytes) - before)
	q.frames++
	return q.frames
}

// Take empties the queue. It returns nil if that was empty.
func (q *OrderedQueue) Take() *buffer.Buffer {
	out := q.out
	if q.out, q.frames = nil, 0; out != nil {
		q.usual = max(out.Size(), q.usual-q.usual/4)
		q.Memory.Charge(-out.Size())
	}
	return out
}

func appendFrame(b *buffer.Buffer, f *frame.Frame) *buffer.Buffer {
	b = b.WithRoom(b.Size() + f.MaxEncodedSize())
	b.Bytes = f.Append(b.Bytes)
	return b
}

// A BulkQueue holds the large messages and stream frames that wait for the bulk lane.
// Calls take turns, a part at a time, so a long message does not hold up a short one.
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
	data   *buffer.Buffer
	weight int
	last   frame.Frame // ends the large message
	begun  bool
	sent   int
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
		q.begun -= p.data.Size()
		for next := q.held.Front(); next != nil && q.begin(&next.pieces[0]); next = q.held.Front() {
			q.turns.Push(&q.held.Pop().turn, next)
		}
	}
	p.data.Release()
	q.charge(f, -p.weight)
	q.Removed(f, p.last.Kind, p.weight)
	*p = piece{}
}

// Gather appends the flows' next turns to batch.
func (q *BulkQueue) Gather(batch *buffer.Buffer) *buffer.Buffer {
	for batch.Size() < bulkBatch-frame.PartSize/2 {
		f := q.turns.Pop()
		if f == nil {
			break
		}
		if p := &f.pieces[0]; p.hasParts() && !p.begun && (q.held.Front() != nil || !q.begin(p)) {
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

// begin reports whether the budget has room for p. It always has for one message.
func (q *BulkQueue) begin(p *piece) bool {
	size := p.data.Size()
	if p.begun = q.begun == 0 || size <= q.Budget-q.begun; p.begun {
		q.begun += size
	}
	return p.begun
}

func (p *piece) hasParts() bool { return p.last.Kind != 0 && p.data.Size() > frame.PartSize }

func (p *piece) appendTurn(batch *buffer.Buffer) (_ *buffer.Buffer, done bool) {
	rest := p.data.Data()[p.sent:]
	if p.last.Kind == 0 {
		return batch.Append(rest), true
	}
	batch = batch.WithRoom(bulkBatch + frame.PartSize)
	if len(rest) <= frame.PartSize {
		p.last.Payload = rest
		return appendFrame(batch, &p.last), true
	}
	part := frame.Frame{Kind: frame.Part, ID: p.last.ID, Payload: rest[:frame.PartSize]}
	if p.sent == 0 {
		part.Size = uint64(len(rest))
	}
	p.sent += frame.PartSize
	return appendFrame(batch, &part), false
}
