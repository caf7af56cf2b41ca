package promises

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Load says how to drive calls.
type Load struct {
	Seed uint64
	// Until ends the load when the ledger has this many calls, from all members.
	Until int
	// Each of the Workers makes up to Burst calls at once, and then waits for them.
	Workers, Burst int
	// One call in Rare has a large request, one a large reply, and two a handler that misbehaves.
	Rare int
	// Pause is the most that a worker rests between bursts.
	Pause time.Duration
	// Disconnects has a worker drop its own connection after one burst in this many, if not zero.
	Disconnects int
	// Healed leaves out deadlines, cancellations and the like: every call must succeed.
	Healed bool
}

// Drive makes calls to the servers, and returns when they have all ended or the node has closed.
func (m *Member) Drive(load Load) {
	var (
		workers  = newCountdown(load.Workers)
		group    = m.Node.Group(m.config.Servers...)
		flushing atomic.Bool
	)
	for i := range load.Workers {
		w := &worker{Member: m, Load: load, group: group, flushing: &flushing, random: rand.New(rand.NewPCG(load.Seed, uint64(m.life)<<32+uint64(i)))}
		// Each keeps to one server or to the group, so that a silent server holds up only some.
		w.home = (i + int(m.life)) % (len(m.config.Servers) + 1)
		w.onFiber = w.oneIn(2)
		m.Node.Go(func(ctx context.Context) {
			defer workers.done()
			if w.onFiber {
				_ = w.run(ctx) // it ends only with its node
			} else {
				_ = loop.Blocking(func() error { return w.run(ctx) })
			}
		})
	}
	workers.wait(context.Background())
}

type countdown struct {
	left     atomic.Int32
	zero     *loop.Future[struct{}]
	complete func(struct{}, error)
}

func newCountdown(n int) *countdown {
	c := new(countdown)
	c.left.Store(int32(n))
	c.zero, c.complete = loop.NewFuture[struct{}]()
	return c
}

func (c *countdown) done() {
	if c.left.Add(-1) == 0 {
		c.complete(struct{}{}, nil)
	}
}

// wait gives up if ctx ends or the loop closes. The ledger shows whatever is then missing.
func (c *countdown) wait(ctx context.Context) { _, _ = c.zero.Await(ctx) }

// settle records a call's outcome. The error that it asked for counts as a success.
func (m *Member) settle(o order, reply []byte, err error) (ok bool) {
	m.ledger.markIf(err == nil && !o.isItem(reply, 0), o.id, garbled)
	if err != nil && !rpc.NotExecuted(err) && strings.Contains(err.Error(), o.signature()) {
		err = nil
	}
	m.ledger.settle(o.id, err)
	return err == nil
}

type worker struct {
	*Member
	Load
	random  *rand.Rand
	home    int // the index of its server, or one past the last for the group
	group   *rpc.Group
	onFiber bool
	// flushing is held by the worker whose one-way calls the node's next Flush covers.
	flushing *atomic.Bool
	failed   atomic.Bool
}

func (w *worker) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *worker) upTo(d time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(d) + 1))
}

func (w *worker) toGroup() bool { return w.home == len(w.config.Servers) }

func (w *worker) peer() *rpc.Peer { return w.Node.Peer(w.config.Servers[w.home]) }

func (w *worker) run(ctx context.Context) error {
	for w.ledger.Calls() < w.Until {
		w.burst(ctx)
		rest := w.upTo(w.Pause)
		if w.failed.Swap(false) && w.oneIn(2) {
			rest += w.upTo(500 * time.Millisecond)
		}
		if err := loop.Sleep(ctx, rest); err != nil {
			return err
		}
	}
	return nil
}

// burst makes calls of one style under one context, and waits for them.
func (w *worker) burst(life context.Context) {
	ctx, cancel := context.WithCancel(life)
	defer cancel()
	if !w.Healed && w.oneIn(3) {
		limit := w.upTo(3 * time.Second)
		if w.oneIn(w.Rare) {
			limit = w.upTo(4 * pause)
		}
		if w.oneIn(2) {
			var stop context.CancelFunc
			ctx, stop = context.WithTimeout(ctx, limit)
			defer stop()
		} else {
			w.Node.Go(func(context.Context) {
				_ = loop.Sleep(ctx, limit) // ends early with the burst
				cancel()
			})
		}
	}
	count := 1 + w.random.IntN(w.Burst)
	switch style := w.random.IntN(10); {
	case style == 0:
		w.sync(ctx)
	case style == 1:
		w.stream(ctx)
	case style == 2:
		w.futures(ctx, life, count)
	case style <= 4 && w.flushing.CompareAndSwap(false, true):
		w.oneWays(ctx, life, count)
		w.flushing.Store(false)
	case style <= 6 && w.toGroup():
		w.broadcast(ctx, life)
	default:
		w.async(ctx, life, count)
	}
}

func (w *worker) size() int {
	switch {
	case !w.oneIn(w.Rare):
		return w.random.IntN(32)
	case w.oneIn(8):
		return w.random.IntN(maxFilling)
	}
	return 32<<10 - 64 + w.random.IntN(1<<10) // around the size at which a message counts as large
}

// begin records count calls, and returns the order for their one stub.
func (w *worker) begin(count int, lane, marks uint32) order {
	o := order{size: uint32(w.size()), items: uint8(w.random.IntN(6))}
	if w.random.IntN(w.Rare) < 2 {
		o.behaviour = behaviour(w.random.IntN(int(behaviours)))
	}
	if w.Healed {
		marks |= afterHealing
	}
	o.id = w.ledger.begin(count, w.life, lane, marks)
	return o
}

// A unary is a call that is about to be made, in any style.
type unary struct {
	order
	target            rpc.Target
	other, idempotent bool
	request           []byte
}

func (w *worker) unary() (u unary) {
	u.other = w.oneIn(6)
	u.idempotent = !u.other && w.oneIn(3)
	var lane, marks uint32
	u.target, lane = w.target(u.other)
	if u.idempotent && w.toGroup() {
		marks = repeatable
	}
	u.order = w.begin(1, lane, marks)
	u.request = u.order.request(w.size())
	return u
}

// target returns where the next call goes, and its lane if it is ordered.
func (w *worker) target(other bool) (rpc.Target, uint32) {
	switch {
	case w.toGroup() && w.oneIn(3):
		return rpc.With(w.group, rpc.Hedge(pause)), 0
	case w.toGroup():
		return w.group, 0
	case other && w.home == parallelOther, !other && w.home == parallelProbe:
		return w.peer(), 0
	}
	peer := w.peer()
	return peer, w.lane(laneKey{peer, other})
}

// pick returns the stub of the call's method.
func pick[F any](u unary, echo, read, other F) F {
	switch {
	case u.other:
		return other
	case u.idempotent:
		return read
	}
	return echo
}

func (w *worker) settle(o order, reply []byte, err error) {
	if !w.Member.settle(o, reply, err) {
		w.failed.Store(true)
	}
}

func (w *worker) sync(ctx context.Context) {
	u := w.unary()
	probe := testsvc.NewProbeClient(u.target)
	reply, err := pick(u, probe.Echo, probe.Read, testsvc.NewOtherClient(u.target).Echo)(ctx, u.request)
	w.ledger.stubReturned(u.id)
	w.settle(u.order, reply, err)
}

func (w *worker) async(ctx, life context.Context, count int) {
	pending := newCountdown(count)
	for range count {
		u := w.unary()
		o, probe := u.order, testsvc.NewProbeAsync(u.target)
		pick(u, probe.Echo, probe.Read, testsvc.NewOtherAsync(u.target).Echo)(ctx, u.request, func(reply []byte, err error) {
			w.ledger.markIf(w.onFiber && w.ledger.calls[o.id].returned.Load() == 0, o.id, insideStub)
			w.settle(o, reply, err)
			pending.done()
		})
		w.ledger.stubReturned(o.id)
		clear(u.request) // the stub has encoded it
		if len(u.request) > 32<<10 || w.oneIn(w.Rare) {
			// The rest may then take another connection, while this one is on its way.
			_ = loop.Sleep(life, w.upTo(10*pause)) // fails only if the node closes
		}
	}
	if w.Disconnects > 0 && !w.toGroup() && w.oneIn(w.Disconnects) && loop.Sleep(life, w.upTo(pause)) == nil {
		w.config.Disconnect(w.peer())
	}
	pending.wait(life)
}

func (w *worker) futures(ctx, life context.Context, count int) {
	orders, futures := make([]order, count), make([]*rpc.Future[[]byte], count)
	for i := range count {
		u := w.unary()
		probe := testsvc.NewProbeFuture(u.target)
		orders[i], futures[i] = u.order, pick(u, probe.Echo, probe.Read, testsvc.NewOtherFuture(u.target).Echo)(ctx, u.request)
		w.ledger.stubReturned(u.id)
	}
	for i, f := range futures {
		reply, err := f.Await(life)
		w.settle(orders[i], reply, err)
	}
}

func (w *worker) broadcast(ctx, life context.Context) {
	servers := w.config.Servers
	o := w.begin(len(servers), 0, 0)
	o.broadcast = true
	ctx, cancel := context.WithCancel(ctx)
	replies := testsvc.NewProbeBroadcast(w.group).Read(ctx, o.request(w.size()))
	pending := newCountdown(len(servers))
	replies.Each(func(r rpc.Reply[[]byte]) {
		for i, addr := range servers {
			if addr == r.From.Addr {
				own := o
				own.id += uint32(i)
				w.settle(own, r.Value, r.Err)
			}
		}
		pending.done()
	})
	if _, err := replies.Quorum(ctx, len(servers)/2+1); err == nil {
		cancel() // which must not reach the slowest member
	}
	pending.wait(life)
	cancel()
}

// oneWays queues calls, and gives them all the outcome that Flush reports.
func (w *worker) oneWays(ctx, life context.Context, count int) {
	var queued []uint32
	ctx, cancel := context.WithCancel(ctx)
	for range count {
		target, lane := w.target(false)
		o := w.begin(1, lane, 0)
		err := testsvc.NewProbeClient(target).Note(o.attach(ctx), o.request(w.size()))
		w.ledger.stubReturned(o.id)
		if err != nil {
			w.settle(o, nil, err)
			continue
		}
		w.ledger.mark(o.id, queuedOneWay)
		queued = append(queued, o.id)
	}
	cancel() // which queued calls must ignore
	err := w.Node.Flush(life)
	if life.Err() != nil {
		err = life.Err() // Shutdown has flushed too, and may have taken the report
	}
	for _, id := range queued {
		w.ledger.settle(id, err)
	}
	if err != nil {
		w.failed.Store(true)
	}
}

func (w *worker) stream(ctx context.Context) {
	target, _ := w.target(false)
	o := w.begin(1, 0, 0)
	if w.oneIn(2) {
		o.behaviour = []behaviour{dawdle, refuse, cutOff}[w.random.IntN(3)]
	}
	if w.Healed && (o.behaviour == cutOff || o.behaviour == refuse) {
		o.behaviour = dawdle
	}
	probe, reply := testsvc.NewProbeClient(target), o.item(0)
	var err error
	switch ctx := o.attach(ctx); w.random.IntN(3) {
	case 0:
		err = w.consume(o, probe.Download(ctx, o.request(w.size())))
	case 1:
		reply, err = probe.Upload(ctx, o.produce(ctx))
	default:
		err = w.consume(o, probe.Chat(ctx, o.produce(ctx)))
	}
	// An iterator's error can end the call before it has started, and so proves nothing.
	if err != nil && o.behaviour == refuse {
		w.ledger.settle(o.id, err)
		return
	}
	w.settle(o, reply, err)
}
