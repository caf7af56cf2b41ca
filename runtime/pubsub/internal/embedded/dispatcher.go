package embedded

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// maxUnsent is how many unsent events show that a subscriber is not keeping up.
const maxUnsent = 1 << 14

// A Dispatcher serves [protocol.Dispatcher]. All its state belongs to its loop.
type Dispatcher struct {
	Config
	loop *loop.Loop
	life uint64 // the node's incarnation
	evidence

	byClient      map[uint64]*component
	byName        map[string]*component
	subscriptions ring.List[subscription]
	queues        map[string]*queue
	subscribed    int // the subscriptions of components, and the queues
	arrivals      uint64
	routes        routes
	bytes         int
	matches       []*subscription // reused

	log      *slog.Logger
	reported int // the unacknowledged events in the last warning
}

// Serve registers a dispatcher on node.
func Serve(node *rpc.Node, config Config) *Dispatcher {
	d := &Dispatcher{Config: config, loop: sharedBy(node).loop, byClient: map[uint64]*component{}, byName: map[string]*component{}}
	d.life, d.log, d.discarded = node.Self().Incarnation, node.Logger(), map[subscriptionName]bool{}
	d.queues = map[string]*queue{}
	protocol.RegisterDispatcher(node, d, rpc.On(d.loop), config.Options...)
	d.reportAtStop(node)
	return d
}

// Members returns the members' names, sorted. It may be called from anywhere.
func (d *Dispatcher) Members(ctx context.Context) (names []string, err error) {
	err = d.loop.Do(ctx, func(context.Context) error {
		for _, c := range d.byClient {
			if c.member {
				names = append(names, c.name)
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// Send implements [protocol.Dispatcher].
func (d *Dispatcher) Send(ctx context.Context, client, attempt uint64, batch protocol.Batch) (protocol.Receipt, error) {
	c := d.byClient[client]
	if c == nil || c.attempt != attempt || c.identity != identityOf(ctx) {
		return protocol.Receipt{}, rpc.Errorf(rpc.Aborted, "the client is not attached")
	}
	if batch.Number == c.lastBatch {
		return c.receipt, nil
	}
	if batch.Rejoin || len(batch.Steps) > 0 {
		c.active = time.Now()
	}
	if batch.Rejoin {
		d.join(c)
	}
	for _, ack := range batch.Acks {
		if s := c.claimed[ack.Subscription]; s != nil {
			if s.told, s.toldGaps = min(ack.Told, s.lost), min(ack.ToldGaps, s.gaps); s.worker != nil {
				s.worker.hear(&ack)
			} else {
				s.acknowledge(ack.Events)
			}
			s.notify()
			d.trim()
		}
	}
	var receipt protocol.Receipt
	var fastest *subscription
	for i := range batch.Steps {
		var err error
		switch step := &batch.Steps[i]; {
		case step.DeleteQueue != "":
			err = d.deleteQueue(step.DeleteQueue)
		case step.Subscription == 0:
			err = d.publish(c, step, &fastest)
		case step.Subscribe != nil:
			if err = d.subscribe(c, step.Subscription, step.Subscribe); err == nil && c.claimed[step.Subscription].continued {
				receipt.Continued = append(receipt.Continued, step.Subscription)
			}
		default:
			d.unsubscribe(c, step)
		}
		if err != nil {
			receipt.Refusals = append(receipt.Refusals, protocol.Refusal{
				Step: i, Code: uint32(rpc.CodeOf(err)), Text: err.Error(), NotJoined: errors.Is(err, events.ErrNotJoined),
			})
		}
	}
	receipt.Member = c.member
	c.lastBatch, c.receipt = batch.Number, receipt
	if batch.Flush {
		c.flush(batch.Number)
	}
	if batch.Close {
		d.dismissWorkers(c) // first, or their jobs would be taken for those of a crash
		d.release(c)
	} else if c.stream == nil {
		d.disconnect(c)
	}
	if fastest != nil {
		c.pace(ctx, fastest)
	}
	return receipt, nil
}

// pace holds back a publisher that outruns all its subscribers, and would only make them lose events.
func (c *component) pace(ctx context.Context, fastest *subscription) {
	c.paced = true
	defer func() { c.paced = false }()
	for fastest.connected() && fastest.unsent() > maxUnsent {
		if fastest.stalled() || !fastest.credit.spend(ctx) {
			return
		}
	}
}

// publish queues a step's events for each subscription that they match. It keeps in
// *fastest the connected one with the fewest unsent events.
func (d *Dispatcher) publish(c *component, step *protocol.Step, fastest **subscription) error {
	r := newRun(events.Origin{Topic: step.Topic, Publisher: c.name}, step.Records, countRecords(step.Records))
	if err := cmp.Or(events.CheckTopic(step.Topic), events.CheckName("type's name", step.Type)); err != nil {
		return err
	}
	if r.count == 0 || len(r.records) > 2*events.MaxEvent {
		return rpc.Errorf(rpc.InvalidArgument, "the events for %q are malformed", step.Topic)
	}
	if !c.member && !d.PublishingJoins {
		return events.ErrSubscribeFirst
	}
	d.join(c)
	d.matches = d.routes.appendMatches(d.matches[:0], step.Topic)
	d.order(d.matches)
	for _, s := range d.matches {
		if s.spec.Type == step.Type {
			d.offer(s, r.filtered(s.spec.Filter))
			if s.connected() && (*fastest == nil || s.unsent() < (*fastest).unsent()) {
				*fastest = s
			}
		} else if !s.spec.SkipOtherTypes {
			s.lost, s.otherType = s.lost+uint64(r.count), step.Type
		}
		s.notify()
	}
	clear(d.matches)
	return nil
}

// order sorts subscriptions into the order of notification.
func (d *Dispatcher) order(subscriptions []*subscription) {
	if d.AtRandom {
		rand.New(sched.CurrentHost()).Shuffle(len(subscriptions), func(i, j int) {
			subscriptions[i], subscriptions[j] = subscriptions[j], subscriptions[i]
		})
		return
	}
	slices.SortFunc(subscriptions, func(a, b *subscription) int {
		if d.ByPriority && a.spec.Priority != b.spec.Priority {
			return cmp.Compare(b.spec.Priority, a.spec.Priority)
		}
		return cmp.Compare(a.arrival, b.arrival)
	})
}

func (d *Dispatcher) offer(s *subscription, r run) {
	if !s.keep && !s.connected() {
		s.lost += uint64(r.count)
		return
	}
	count, size := d.backlogLimits(s)
	s.add(r, count, size)
	d.trim()
}

// backlogLimits returns how many events and bytes the backlog of s may hold.
func (d *Dispatcher) backlogLimits(s *subscription) (count, size int) {
	return s.poolSize + min(d.Limits.Backlog, math.MaxInt-s.poolSize), d.Limits.Memory / 8
}

// trim drops events if the backlogs are over the limit on memory. Dead letters go
// first, except the last few of a queue, which would make little room.
func (d *Dispatcher) trim() {
	if d.bytes <= d.Limits.Memory {
		return
	}
	var all, dead []*subscription
	for s := range d.subscriptions.All() {
		if all = append(all, s); s.workQueue != nil {
			dead = append(dead, &s.workQueue.dead.subscription)
		}
	}
	d.cut(dead, d.Limits.Memory/1024)
	d.cut(append(dead, all...), 0) // What is left after this is in the pools of queues' workers.
}

// cut brings the largest backlogs to one size, no less than least, and far enough that this is seldom needed.
func (d *Dispatcher) cut(backlogs []*subscription, least int) {
	for size := d.Limits.Memory / 8; d.bytes > d.Limits.Memory/8*7; size = max(size/4*3, least) {
		for _, s := range backlogs {
			if s.bytes > size {
				s.shed(size)
				s.notify()
			}
		}
		if size == least {
			return
		}
	}
}

func (d *Dispatcher) subscribe(c *component, number uint64, request *protocol.Subscribe) error {
	spec := request.Spec
	c.lastNumber = max(c.lastNumber, number)
	if err := spec.Check(); err != nil {
		return err
	}
	s, q, needed := c.named[spec.Name], (*queue)(nil), 1
	if spec.Queue != nil {
		if q = d.queues[spec.Queue.Name]; q == nil {
			needed++
		} else if err := spec.CheckJoin(&q.spec, q.staff > 0); err != nil {
			return err
		}
	}
	switch {
	case !c.member && !d.SubscribingJoins:
		return events.ErrPublishFirst
	case c.claimed[number] != nil || s != nil && (s.number != 0 || spec.Queue != nil):
		return spec.NameTaken()
	case s != nil && s.spec.Type != spec.Type:
		return spec.OtherType(s.spec.Type)
	case s != nil:
		d.routes.remove(s)
		s.continued = true
	case d.subscribed+needed > d.Limits.Subscriptions:
		return rpc.Errorf(rpc.ResourceExhausted, "the dispatcher has its limit of %d subscriptions", d.Limits.Subscriptions)
	default:
		d.subscribed, d.arrivals = d.subscribed+1, d.arrivals+1
		s = &subscription{owner: c, arrival: d.arrivals, hadGap: request.Gaps > 0, backlog: backlog{
			keep: d.Keep, allBytes: &d.bytes, lastID: request.Received, floor: request.Received,
			unheld: int(min(request.Unacknowledged, events.MaxPool)), lost: request.Lost, told: min(request.Told, request.Lost),
			gaps: request.Gaps, toldGaps: min(request.ToldGaps, request.Gaps),
		}}
		d.subscriptions.Push(&s.inAll, s)
		c.subscriptions.Push(&s.inOwner, s)
		c.named[spec.Name] = s
	}
	s.spec, s.poolSize, s.number, s.lostSent, c.claimed[number] = spec, spec.PoolSize, number, 0, s
	if d.join(c); spec.Queue != nil {
		d.employ(s, q)
	} else {
		d.routes.add(s)
		d.suspect(s)
	}
	s.notify()
	return nil
}

func (d *Dispatcher) unsubscribe(c *component, step *protocol.Step) {
	switch s := c.claimed[step.Subscription]; {
	case s == nil:
	case step.Undo && s.continued && s.worker == nil:
		s.unclaim()
	default:
		if step.Undo && s.hadGap {
			d.noteDiscard(s)
		}
		if d.remove(s); step.Undo && s.worker != nil {
			s.worker.undoQueue()
		}
		if len(c.named) == 0 && d.IdleTime == 0 {
			c.member = false
		}
	}
}

func (d *Dispatcher) remove(s *subscription) {
	if s.worker != nil {
		s.worker.dismiss()
	} else {
		d.routes.remove(s)
	}
	s.unclaim()
	s.shed(0)
	s.inAll.Remove()
	s.inOwner.Remove()
	delete(s.owner.named, s.spec.Name)
	d.subscribed--
}
