package mux

import (
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// An Assembler puts large messages together from their parts. Its plain errors mean that the peer broke the protocol.
type Assembler struct {
	Memory     *buffer.Share
	MaxMessage int

	partials map[uint64]*partial
}

// growth is how many times the bytes that have come a message may take.
const growth = 8

// A partial is a large message that is still arriving.
type partial struct {
	data *buffer.Buffer
	size int
	room int // charged to the memory
}

// Has reports whether a message of the call has begun to arrive.
func (a *Assembler) Has(id uint64) bool { return len(a.partials) > 0 && a.partials[id] != nil }

// Add takes a Part frame. If the memory has no room for it, the call must fail with noRoom.
func (a *Assembler) Add(f *frame.Frame) (noRoom *status.Error, _ error) {
	p := a.partials[f.ID]
	if p == nil {
		if f.Size > uint64(a.MaxMessage) {
			return nil, a.tooLarge(f.Size)
		}
		if a.partials == nil {
			a.partials = map[uint64]*partial{}
		}
		p = &partial{size: int(f.Size)}
		a.partials[f.ID] = p
	}
	if more := p.roomFor(len(f.Payload)) - p.room; more > 0 {
		if noRoom = a.Memory.Afford(more, "receiver"); noRoom != nil {
			return noRoom, nil
		}
		a.Memory.Charge(more)
		p.room += more
	}
	return nil, p.add(f.Payload)
}

// Finish returns the message that f holds or completes. It takes over spare, an empty buffer or nil.
func (a *Assembler) Finish(f *frame.Frame, spare *buffer.Buffer) (*buffer.Buffer, error) {
	if !a.Has(f.ID) {
		if len(f.Payload) > a.MaxMessage {
			return nil, a.tooLarge(uint64(len(f.Payload)))
		}
		return spare.Append(f.Payload), nil
	}
	spare.Release()
	p := a.take(f.ID)
	if err := p.add(f.Payload); err != nil {
		return nil, err
	}
	if p.data.Size() < p.size {
		return nil, errors.New("a message is shorter than declared")
	}
	return p.data, nil
}

// Drop frees what has arrived for a call that has ended.
func (a *Assembler) Drop(id uint64) {
	if a.Has(id) {
		a.take(id).data.Release()
	}
}

func (a *Assembler) take(id uint64) *partial {
	p := a.partials[id]
	delete(a.partials, id)
	a.Memory.Charge(-p.room)
	return p
}

func (a *Assembler) tooLarge(size uint64) error {
	return fmt.Errorf("a message of %d bytes is over the announced limit of %d", size, a.MaxMessage)
}

// roomFor reserves memory in step with the bytes that come, not with the declared size.
func (p *partial) roomFor(bytes int) int {
	need := p.data.Size() + bytes
	if need <= p.room {
		return p.room
	}
	// Counting down from the size keeps the last move to an eighth of the message.
	room := p.size
	for room > growth*need {
		room = (room + growth - 1) / growth
	}
	return max(room, need)
}

func (p *partial) add(part []byte) error {
	need := p.data.Size() + len(part)
	if cap(p.data.Data()) < need {
		p.data = p.data.MoveTo(p.roomFor(len(part)))
	}
	if p.data = p.data.Append(part); need > p.size {
		return errors.New("a message is longer than declared")
	}
	return nil
}
