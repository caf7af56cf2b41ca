package actor

import (
	"reflect"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// Self is an actor as its own function sees it. Only that function's fiber may
// receive; as a [Sender] it works anywhere.
type Self[M any] struct {
	cell
	typed *kind[M]
	inbox []item[M] // guarded by the cell's lock

	// The rest belongs to the actor's fiber, which takes the whole inbox as a batch and
	// reads that without a lock.
	batch   []item[M]
	next    int
	shelves []*shelf[M]
	skips   uint64 // how many messages have ever been shelved
	shelved int
	streak  int // items read since the fiber last yielded
	onDown  func(Down) M
}

// An item is a message, unless down is set.
type item[M any] struct {
	msg  M
	down *Down
}

// A shelf holds the skipped messages of one member type of a union, oldest first.
type shelf[M any] struct {
	member  reflect.Type
	skipped []skipped[M]
}

type skipped[M any] struct {
	order uint64
	msg   M
}

func newSelf[M any](s *System, k *kind[M], settings settings) *Self[M] {
	self := &Self[M]{typed: k}
	self.sys, self.kind, self.box, self.settings = s, k, self, settings
	return self
}

// Ref returns the actor's address.
func (a *Self[M]) Ref() Ref[M] { return Ref[M]{a.id} }

// System returns the system that the actor runs in.
func (a *Self[M]) System() *System { return a.sys }

func (a *Self[M]) origin() (*System, *cell) { return a.sys, &a.cell }

// put is a send on one node. It may replace *msg with its copy.
func (a *Self[M]) put(sender *cell, msg *M, how sendOptions) error {
	if !how.given && !a.typed.flat {
		if err := a.typed.detach(msg); err != nil {
			return err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for woken := false; ; woken = true {
		switch {
		case a.frozen || a.behindOutbox || a.gone:
			return errRerouted
		case !a.full():
			// Each sender wakes the next. Waking all of them each time would take quadratic time.
			if a.push().msg = *msg; woken && !a.full() {
				a.room.wakeOne()
			}
			return nil
		case a.refuse || sender == &a.cell:
			return ErrFull
		}
		if err := a.room.await(how.ctx, &a.mu); err != nil {
			return err
		}
	}
}

// full needs the cell's lock. After it reports true, the next receive calls makeRoom.
func (c *cell) full() bool { return c.room.full(c.capacity) }

func (c *cell) makeRoom() {
	c.mu.Lock()
	refusedBatch := c.room.freed()
	c.mu.Unlock()
	if refusedBatch {
		c.sys.mu.Lock()
		defer c.sys.mu.Unlock()
		c.sys.inbound.announceRoom(c.key)
	}
}

// push adds an empty item, which the caller fills before it releases the cell's lock.
func (a *Self[M]) push() *item[M] {
	n := len(a.inbox)
	if n == cap(a.inbox) {
		a.inbox = slices.Grow(a.inbox, 1)
	}
	a.inbox = a.inbox[:n+1] // receiving has cleared it
	a.room.add()
	if a.idle {
		a.idle = false
		a.wake()
	}
	return &a.inbox[n]
}

func (a *Self[M]) add(body []byte) error {
	msg, err := a.typed.codec.Unmarshal(body)
	if err == nil {
		a.push().msg = msg
	}
	return err
}

func (a *Self[M]) addDown(down Down) { a.push().down = &down }

// contents returns the mailbox, oldest first. The mailbox must be closed, and no receive under way.
func (a *Self[M]) contents() (items []item[M]) {
	for after := uint64(0); ; {
		sh, i := a.oldest(after, nil)
		if sh == nil {
			break
		}
		items, after = append(items, item[M]{msg: sh.skipped[i].msg}), sh.skipped[i].order
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return append(append(items, a.batch[a.next:]...), a.inbox...)
}

func (a *Self[M]) discard(cause error) {
	if cause != nil {
		for _, it := range a.contents() {
			if it.down == nil {
				a.sys.letters.add(DeadLetter{a.id, it.msg, cause})
			}
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inbox, a.batch, a.next, a.shelves, a.shelved = nil, nil, 0, nil, 0
}

// encodeMail returns the contents as records.
func (a *Self[M]) encodeMail() (mail []byte, err error) {
	var body []byte
	for _, it := range a.contents() {
		if it.down != nil {
			mail = downRecord(protocol.Down{Actor: protocol.ID(it.down.Actor), Reason: reasonOf(it.down.Reason)}).appendTo(mail)
			continue
		}
		if body, err = a.typed.codec.Append(body[:0], it.msg, wire.Options{Stable: true}); err != nil {
			return nil, err
		}
		mail = record{body: body}.appendTo(mail)
	}
	return mail, nil
}
