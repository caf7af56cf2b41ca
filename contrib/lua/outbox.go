package lua

import (
	"container/list"
	"context"
	"maps"
	"time"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	maxPending      = 10_000
	maxPendingBytes = 256 << 20
)

// An outbox runs the calls of a node's chunks, each on a fiber. It belongs to the node's loop.
type outbox struct {
	roster
	known   map[*rpc.Peer]*member
	pending list.List // of *batch, oldest first
	calls   int
	bytes   int
	// unstarted counts the calls that the node does not know of yet, and so would not finish in Shutdown.
	unstarted loop.WaitGroup
	closed    bool // the loop is
}

// A batch is one call to each of some members.
type batch struct {
	replies []reply
	// many says that the chunk gave a list of members, even if of one.
	many   bool
	done   loop.Var[struct{}]
	cancel context.CancelFunc
}

// A reply is one member's outcome.
type reply struct {
	place
	value   reflection.Value
	failure *failure
}

// A starter starts a call to m. It may return no finisher, if there is nothing to wait for.
type starter func(ctx context.Context, m *member) (finisher, error)

// A plan describes a batch.
type plan struct {
	place
	names []string
	many  bool
	size  int
	start starter
	// then, if set, runs once all replies are in. The calls are pending until it returns.
	then func(*batch)
}

// admit returns why p cannot be launched now, if it cannot.
func (o *outbox) admit(p plan) error {
	switch {
	case o.calls+max(len(p.names), 1) > maxPending:
		return rpc.Errorf(rpc.ResourceExhausted, "at most %d calls and callbacks can be pending at once", maxPending)
	case o.bytes+p.size > maxPendingBytes:
		return rpc.Errorf(rpc.ResourceExhausted, "the arguments of pending calls can take at most %d MiB", maxPendingBytes>>20)
	}
	return nil
}

// launch makes the calls once the caller has given way.
func (o *outbox) launch(ctx context.Context, timeout time.Duration, p plan) (*batch, error) {
	if err := o.admit(p); err != nil {
		return nil, err
	}
	b := &batch{replies: make([]reply, len(p.names)), many: p.many}
	ctx, b.cancel = context.WithTimeout(ctx, timeout)
	entry, count := o.pending.PushBack(b), max(len(p.names), 1)
	o.calls, o.bytes = o.calls+count, o.bytes+p.size
	left := count
	finish := func(life context.Context) {
		o.closed = life.Err() != nil
		if left--; left > 0 {
			return
		}
		defer func() { o.calls, o.bytes = o.calls-count, o.bytes-p.size }()
		b.cancel()
		o.pending.Remove(entry)
		_ = b.done.Bind(struct{}{}) // this is the only one
		if p.then != nil {
			p.then(b)
		}
	}
	if len(p.names) == 0 {
		o.node.Go(finish)
	}
	for i, peer := range o.find(p.names) {
		m, r := o.enter(peer), &b.replies[i]
		r.place, r.member = p.place, p.names[i]
		o.unstarted.Add(1)
		o.node.Go(func(life context.Context) {
			defer finish(life)
			rest, err := m.inTurn(ctx, p.start)
			o.unstarted.Done()
			r.fill(rest, err)
		})
	}
	return b, nil
}

// enter counts a call that has yet to start. It returns nil if peer is.
func (o *outbox) enter(peer *rpc.Peer) *member {
	if peer == nil {
		return nil
	}
	if o.known[peer] == nil {
		// Members that have left are forgotten once they may be the majority.
		if len(o.known) > 2*(o.group.Len()+1) {
			maps.DeleteFunc(o.known, func(_ *rpc.Peer, m *member) bool { return m.unstarted == 0 })
		}
		o.known[peer] = &member{peer: peer}
	}
	o.known[peer].unstarted++
	return o.known[peer]
}

// busy reports whether a call to peer has yet to start.
func (o *outbox) busy(peer *rpc.Peer) bool {
	return o.known[peer] != nil && o.known[peer].unstarted > 0
}

func (o *outbox) awaitStarts(ctx context.Context) {
	_ = o.unstarted.Wait(ctx) // each call reports its own failure
}

func (o *outbox) cancelAll() {
	for e := o.pending.Front(); e != nil; e = e.Next() {
		e.Value.(*batch).cancel()
	}
}

// fill takes what a starter returned.
func (r *reply) fill(finish finisher, err error) {
	if err != nil {
		r.failure = &failure{place: r.place, err: err, unstarted: true}
	} else if finish != nil {
		if r.value, err = finish(); err != nil {
			r.failure = &failure{place: r.place, err: err, marks: r.value}
		}
	}
}

// inTurn calls start after the calls that entered earlier have started. m may be nil.
func (m *member) inTurn(ctx context.Context, start starter) (finisher, error) {
	if m == nil {
		return nil, rpc.Errorf(rpc.Unavailable, "it is not a member: members() lists their addresses")
	}
	defer func() { m.unstarted-- }()
	if err := m.starting.Lock(ctx); err != nil {
		return nil, err
	}
	defer m.starting.Unlock()
	return start(ctx, m)
}
