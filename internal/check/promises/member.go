package promises

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Config describes one node of the cluster.
type Config struct {
	Ledger  *Ledger
	Servers []string
	// Index is the node's place in Servers, if it has one.
	Index int
	// NewNode makes the node, with these options among its own.
	NewNode func(options ...rpc.NodeOption) (*rpc.Node, error)
	// Stall blocks the calling handler, and with it the handler's loop, for a while.
	Stall func()
	// Disconnect drops the connection to a peer.
	Disconnect func(*rpc.Peer)
}

// Server 2 runs its Probe in parallel, and server 1 its Other. Elsewhere they have a loop each.
const (
	parallelOther = 1
	parallelProbe = 2
)

// A Member is one life of one node. It serves, and can [Member.Drive] calls.
type Member struct {
	Node *rpc.Node

	config Config
	ledger *Ledger
	life   uint32

	mu    sync.Mutex
	lanes map[laneKey]uint32
}

type laneKey struct {
	peer  *rpc.Peer
	other bool
}

// Join makes a node and registers its services. The caller has it listen.
func Join(c Config) (*Member, error) {
	m := &Member{config: c, ledger: c.Ledger, life: c.Ledger.lastLife.Add(1), lanes: map[laneKey]uint32{}}
	node, err := c.NewNode(rpc.OnUndelivered(func(u rpc.Undelivered) {
		life := &m.ledger.lives[m.life]
		life.reported.Add(1)
		if rpc.NotExecuted(u.Err) {
			life.reportedNotExecuted.Add(1)
		}
	}))
	if err != nil {
		return nil, err
	}
	m.Node = node
	probe, other := rpc.OnLoop, rpc.Parallel
	if c.Index == parallelProbe {
		probe = rpc.Parallel
	}
	if c.Index != parallelOther {
		other = rpc.On(loop.New())
	}
	testsvc.RegisterProbe(m.Node, handlers{m}, probe, rpc.Callbacks(true), rpc.Intercept(m.intercept))
	testsvc.RegisterOther(m.Node, handlers{m}, other)
	return m, nil
}

// Finish declares that all the member's calls should have had their outcome by now.
func (m *Member) Finish() { m.ledger.lives[m.life].finished.Store(true) }

func (m *Member) lane(key laneKey) uint32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lanes[key] == 0 {
		m.lanes[key] = m.ledger.lastLane.Add(1)
	}
	return m.lanes[key]
}

// read returns a request's order, with the number that the call has at this server.
func (m *Member) read(request []byte) order {
	o, intact := parseRequest(request)
	if o.broadcast {
		o.id += uint32(m.config.Index)
	}
	m.ledger.markIf(!intact, o.id, garbled)
	return o
}

func (m *Member) start(request []byte) order {
	o := m.read(request)
	m.ledger.start(o.id)
	return o
}

// pause is how long a handler dawdles.
const pause = 20 * time.Millisecond

func (m *Member) intercept(ctx context.Context, call rpc.CallInfo) (context.Context, func(error), error) {
	switch {
	case call.OneWay:
		m.ledger.mark(m.read(attachedRequest(ctx)).id, admitted)
	case call.Streaming && m.read(attachedRequest(ctx)).behaviour == cutOff:
		ctx, cancel := context.WithTimeout(ctx, pause*3/2)
		return ctx, func(error) { cancel() }, nil
	}
	return ctx, nil, nil
}

// signature is in the text of the error that a call was asked to fail with.
func (o order) signature() string { return fmt.Sprintf("call %d fails as asked", o.id) }

type handlers struct{ *Member }

func (h handlers) Echo(ctx context.Context, request []byte) ([]byte, error) {
	o := h.start(request)
	var err error
	switch o.behaviour {
	case dawdle:
		err = loop.Sleep(ctx, pause*time.Duration(o.items))
	case stall:
		h.config.Stall()
	case refuse:
		err = rpc.Errorf(rpc.Unavailable, "%s", o.signature())
	case passOn:
		_, err = testsvc.NewProbeClient(h.Node.Group()).Echo(ctx, nil)
		err = fmt.Errorf("%s: %w", o.signature(), err)
	case callBack:
		h.callBack(ctx, o)
	}
	return o.item(0), err
}

// callBack makes a large and a small call to the caller, which serves them on its loop.
func (h handlers) callBack(ctx context.Context, cause order) {
	caller := rpc.Caller(ctx)
	// The handler's context may end early even after healing, as that of a hedge's loser does.
	ctx = context.WithoutCancel(ctx)
	var (
		lane    = h.lane(laneKey{peer: caller})
		pending = newCountdown(2)
	)
	for _, size := range []int{int(cause.size), 0} {
		o := order{id: h.ledger.begin(1, h.life, lane, h.ledger.calls[cause.id].marks.Load()&afterHealing)}
		testsvc.NewProbeAsync(caller).Echo(ctx, o.request(size), func(reply []byte, err error) {
			h.settle(o, reply, err)
			pending.done()
		})
		h.ledger.stubReturned(o.id)
	}
	pending.wait(ctx)
}

func (h handlers) Read(ctx context.Context, request []byte) ([]byte, error) {
	return h.Echo(ctx, request)
}

func (h handlers) Note(ctx context.Context, request []byte) error {
	_, _ = h.Echo(ctx, request) // nobody would hear of its error
	return nil
}

func (h handlers) Download(ctx context.Context, request []byte) iter.Seq2[[]byte, error] {
	return h.start(request).produce(ctx)
}

func (h handlers) Upload(ctx context.Context, items iter.Seq2[[]byte, error]) ([]byte, error) {
	o := h.start(attachedRequest(ctx))
	return o.item(0), h.consume(o, items)
}

func (h handlers) Chat(ctx context.Context, items iter.Seq2[[]byte, error]) iter.Seq2[[]byte, error] {
	h.start(attachedRequest(ctx))
	return items
}

// produce yields the call's items. Like many an iterator, it just stops when ctx ends.
func (o order) produce(ctx context.Context) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for n := range int(o.items) {
			if (o.behaviour == dawdle || o.behaviour == cutOff) && loop.Sleep(ctx, pause) != nil {
				return
			}
			if o.behaviour == refuse && n == int(o.items)/2 {
				yield(nil, errors.New(o.signature()))
				return
			}
			if !yield(o.item(n), nil) {
				return
			}
		}
	}
}

// consume checks a stream's items, and returns its error.
func (m *Member) consume(o order, items iter.Seq2[[]byte, error]) error {
	n := 0
	for item, err := range items {
		if err != nil {
			return err
		}
		m.ledger.markIf(!o.isItem(item, n), o.id, garbled)
		n++
	}
	m.ledger.markIf(n != int(o.items), o.id, truncated)
	return nil
}
