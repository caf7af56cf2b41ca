package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// An ID stands for one actor, of any type, for all time and wherever it moves.
// The zero ID stands for none.
type ID struct {
	// Home is the run of the node on which the actor was spawned.
	Home   rpc.Member
	Serial uint64
}

func (id ID) String() string { return fmt.Sprintf("%v/%d", id.Home, id.Serial) }

type key = protocol.Key

func (id ID) key() key { return key{Node: id.Home.Incarnation, Serial: id.Serial} }

func compareKeys(a, b key) int {
	return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Serial, b.Serial))
}

// A Ref is the address of an actor that receives messages of type M. It is
// comparable, and can be a field of a message or an argument of any call.
type Ref[M any] struct{ ID ID }

func (r Ref[M]) String() string { return r.ID.String() }

// A Sender is who a message comes from: an actor's [*Self], or for any other
// fiber or goroutine, the [*System].
type Sender interface {
	origin() (*System, *cell)
}

// Send puts a copy of msg in the actor's mailbox, or queues it for the actor's
// node. It waits only while there is no room: until ctx ends or, if ctx has no
// deadline, until the queue has not moved for 30 seconds.
//
// A message that does not arrive becomes a [DeadLetter]. If that is known at
// once, Send returns the cause as well.
func (r Ref[M]) Send(ctx context.Context, from Sender, msg M) error {
	return r.send(from, &msg, sendOptions{ctx: ctx})
}

// TrySend is [Ref.Send], but fails with [ErrFull] where that would wait.
func (r Ref[M]) TrySend(from Sender, msg M) error { return r.send(from, &msg, sendOptions{}) }

// Give is [Ref.Send] without the copy, for a message that holds slices, maps or
// pointers. The caller must stop using whatever msg refers to.
func (r Ref[M]) Give(ctx context.Context, from Sender, msg M) error {
	return r.send(from, &msg, sendOptions{ctx: ctx, given: true})
}

// sendOptions says how a message is sent.
type sendOptions struct {
	ctx   context.Context // nil if the sender will not wait
	asker uint64          // the serial of the Ask that waits for a reply, if any
	given bool            // it is not copied
}

// errRerouted tells the sender to look up the actor again.
var errRerouted = errors.New("the way to the actor has changed")

func (r Ref[M]) send(from Sender, msg *M, how sendOptions) error {
	s, sender := from.origin()
	to := r.ID.key()
	for {
		c := s.cells.cached(to).Load()
		if c == nil || c.key != to {
			c = nil
			if to.Node == s.incarnation {
				c = s.cells.findOpen(to)
			}
		}
		err := errRerouted
		if c != nil {
			if self, ok := c.box.(*Self[M]); ok {
				err = self.put(sender, msg, how)
			} else {
				err = c.kind.label().mismatch()
			}
		}
		if err == errRerouted { //nolint:errorlint // it is never wrapped
			err = r.sendEncoded(s, sender, *msg, how)
		}
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, errRerouted):
			return r.fail(s, *msg, err)
		}
	}
}

func (r Ref[M]) sendEncoded(s *System, sender *cell, msg M, how sendOptions) error {
	k, err := kindOf[M]()
	if err != nil {
		return err
	}
	buffer := scratch.Get().(*[]byte)
	defer recycle(buffer)
	if *buffer, err = k.codec.Append((*buffer)[:0], msg, wire.Options{}); err != nil {
		return err
	}
	return s.outboxes.enqueue(how.ctx, sender, r.ID, k, messageRecord(*buffer, how.asker))
}

func (r Ref[M]) fail(s *System, msg M, cause error) error {
	letter := DeadLetter{To: r.ID, Err: cause}
	if k, err := kindOf[M](); err == nil && k.detach(&msg) == nil {
		letter.Message = msg
	}
	s.letters.add(letter)
	return fmt.Errorf("send to %v: %w", r.ID, cause)
}

// stallLimit turns a cycle of full mailboxes into an error.
const stallLimit = 30 * time.Second

// awaitRoom is Cond.Wait for a sender, whose ctx may be nil. Left counts the messages
// that have left the queue: the wait times out only if that count has not moved.
func awaitRoom(ctx context.Context, room *sched.Cond, mu *sync.Mutex, left func() uint64) error {
	if ctx == nil {
		return ErrFull
	}
	limited, before := ctx, left()
	if _, ok := ctx.Deadline(); !ok {
		var cancel func()
		limited, cancel = sched.WithTimeout(ctx, sched.CurrentHost(), stallLimit)
		defer cancel()
	}
	switch err := room.Wait(limited, mu, "room for a message"); {
	case err == nil:
		return nil
	case limited.Err() == nil || ctx.Err() != nil:
		room.Signal() // in case it was this sender's turn
		return fmt.Errorf("%w: %w", ErrFull, err)
	case left() == before:
		return fmt.Errorf("%w, and has been for %v", ErrFull, stallLimit)
	default:
		return nil
	}
}
