package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

// clockSlack allows for a wall clock that is adjusted during a test.
const clockSlack = time.Second

// A driver makes a model's calls on a back end.
type driver struct {
	backend Backend
	harness *model.Harness
	*actions
	// tickTime is how long a tick takes, and ticked the sum of those so far.
	tickTime, ticked time.Duration

	clients map[string]*pubsub.Client
	// replaced are the clients that others have taken over from.
	replaced []*pubsub.Client
	outages  map[string]func()
	handles  map[subscriber]*handle
	// times has, for each value, when its publication began and ended.
	times map[int][2]time.Time
}

// A handle is a subscriber's latest subscription.
type handle struct {
	*pubsub.Subscription[Note]
	held map[int]pubsub.Event[Note]
	// ids are by value. An event of the handle before keeps its ID too.
	ids, earlierIDs map[int]uint64
}

func newDriver(a *actions, backend Backend, h *model.Harness, idleTime time.Duration) *driver {
	d := &driver{
		backend: backend, harness: h, actions: a, tickTime: idleTime * 7 / 10,
		clients: map[string]*pubsub.Client{}, outages: map[string]func(){},
		handles: map[subscriber]*handle{}, times: map[int][2]time.Time{},
	}
	bindCommand(d, a.publish, d.doPublish)
	bindCommand(d, a.burst, d.doBurst)
	bind(d, a.subscribe, d.doSubscribe)
	bindCommand(d, a.unsubscribe, d.doUnsubscribe)
	bindCommand(d, a.wait, d.doWait)
	bindCommand(d, a.connect, d.doConnect)
	bindCommand(d, a.close, d.doClose)
	bindCommand(d, a.ack, func(_ context.Context, r receipt) error {
		d.handles[r.Who].ack(r.Value)
		return nil
	})
	bindCommand(d, a.interrupt, func(_ context.Context, component string) error { return backend.Break(component) })
	bindCommand(d, a.cut, func(_ context.Context, component string) (err error) {
		d.outages[component], err = backend.Cut(component)
		return err
	})
	bindCommand(d, a.mend, func(_ context.Context, component string) error {
		d.outages[component]()
		delete(d.outages, component)
		return nil
	})
	bindCommand(d, a.tick, func(ctx context.Context, _ none) error {
		d.ticked += d.tickTime
		return loop.Sleep(ctx, d.tickTime)
	})
	bind(d, a.choose, d.doChoose)
	bind(d, a.chooseBy, d.doChooseBy)
	bindCrew(d, idleTime)
	bind(d, a.length, func(_ context.Context, who subscriber) (int, error) { return d.handles[who].Len(), nil })
	bind(d, a.members, func(ctx context.Context, _ none) ([]string, error) { return backend.Members(ctx) })
	bind(d, a.drain, d.doDrain)
	return d
}

func bind[A, R any](d *driver, call *model.Call[state, A, R], do func(context.Context, A) (R, error)) {
	call.Bind(d.harness, func(ctx context.Context, arg A) (R, error) {
		result, err := do(ctx, arg)
		if !d.racing {
			err = cmp.Or(d.flush(ctx), err)
		}
		return result, err
	})
}

func bindCommand[A any](d *driver, call *model.Call[state, A, none], do func(context.Context, A) error) {
	bind(d, call, func(ctx context.Context, arg A) (none, error) { return none{}, do(ctx, arg) })
}

func (d *driver) flush(ctx context.Context) error {
	for _, component := range slices.Sorted(maps.Keys(d.clients)) {
		if d.outages[component] != nil {
			continue
		}
		if err := d.clients[component].Flush(ctx); err != nil {
			// Not wrapped, or it could pass for the error that the call should have had.
			return errors.New("flushing " + component + ": " + err.Error())
		}
	}
	return nil
}

// client connects a component when it is first used.
func (d *driver) client(ctx context.Context, component string) (*pubsub.Client, error) {
	if d.clients[component] == nil {
		if err := d.doConnect(ctx, component); err != nil {
			return nil, err
		}
	}
	return d.clients[component], nil
}

func (d *driver) doConnect(ctx context.Context, component string) error {
	c, err := d.backend.Connect(ctx, component)
	if err != nil {
		return err
	}
	if old := d.clients[component]; old != nil {
		// Its error does not matter, only that the old client has heard.
		_ = old.Flush(ctx)
		d.replaced = append(d.replaced, old)
	}
	d.clients[component] = c
	return nil
}

func (d *driver) doClose(ctx context.Context, component string) error {
	c, err := d.client(ctx, component)
	if err != nil {
		return err
	}
	delete(d.clients, component)
	return c.Close(ctx)
}

// release ends what a run has left, without waiting for the dispatcher.
func (d *driver) release(ctx context.Context) {
	for _, component := range slices.Sorted(maps.Keys(d.outages)) {
		if mend := d.outages[component]; mend != nil {
			mend()
		}
	}
	for _, component := range slices.Sorted(maps.Keys(d.clients)) {
		_ = d.clients[component].Close(ended(ctx))
	}
	for _, c := range d.replaced {
		_ = c.Close(ended(ctx))
	}
}

func ended(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

func (d *driver) doPublish(ctx context.Context, e event) error {
	return d.send(ctx, e, (*pubsub.Topic[Note]).Publish)
}

// doBurst has events of [Publisher] travel in a batch.
func (d *driver) doBurst(ctx context.Context, events []event) error {
	for _, e := range events {
		if err := d.send(ctx, e, (*pubsub.Topic[Note]).Enqueue); err != nil {
			return err
		}
	}
	return d.clients[Publisher].Flush(ctx)
}

type sender func(*pubsub.Topic[Note], context.Context, *pubsub.Client, Note, ...pubsub.PublishOption) error

func (d *driver) send(ctx context.Context, e event, by sender) error {
	c, err := d.client(ctx, e.Publisher)
	if err != nil {
		return err
	}
	topic := pubsub.NewTopic(e.Topic, NoteCodec())
	if e.Foreign {
		topic = topic.WithTypeName("other.Type")
	}
	began := time.Now()
	err = by(topic, ctx, c, noteOf(e.Value), pubsub.Priority(e.Priority))
	d.times[e.Value] = [2]time.Time{began, time.Now()}
	return err
}

func noteOf(value int) Note { return Note{N: value, Parity: []string{"even", "odd"}[value%2]} }

func (d *driver) doSubscribe(ctx context.Context, r request) (continued bool, _ error) {
	c, err := d.client(ctx, r.Who.Component())
	if err != nil {
		return false, err
	}
	wants := d.rules.Interests[r.Interest]
	s, err := pubsub.NewTopic(wants.Pattern, NoteCodec()).Subscribe(ctx, c, pubsub.Named(string(r.Who)),
		pubsub.Pool(wants.Order, wants.Size), pubsub.Rank(wants.Rank), filters[r.Interest].real)
	if err != nil {
		return false, err
	}
	h := &handle{Subscription: s, held: map[int]pubsub.Event[Note]{}, ids: map[int]uint64{}}
	if old := d.handles[r.Who]; old != nil {
		h.earlierIDs = old.ids
	}
	d.handles[r.Who] = h
	return s.Continued(), nil
}

func (d *driver) doUnsubscribe(ctx context.Context, who subscriber) error {
	if h := d.handles[who]; h != nil {
		return h.Unsubscribe(ctx)
	}
	return nil
}

func (d *driver) doChoose(ctx context.Context, who subscriber) (choice, error) {
	return d.doChooseBy(ctx, preference{Who: who})
}

func (d *driver) doChooseBy(ctx context.Context, p preference) (choice, error) {
	h, rule := d.handles[p.Who], ownRules[p.Rule]
	var match func(received) bool
	if rule.Match != nil {
		match = func(e received) bool { return rule.Match(e.Value.N) }
	}
	var compare func(a, b received) int
	if rule.Compare != nil {
		compare = func(a, b received) int { return rule.Compare(a.Value.N, b.Value.N) }
	}
	e, err := h.ChooseFunc(ended(ctx), match, compare)
	if errors.Is(err, context.Canceled) {
		return choice{}, nil
	}
	got, err := choiceOf(e, err)
	if err != nil || got.Value == 0 {
		return got, err
	}
	h.held[got.Value] = e
	return got, d.checkStamps(h, e)
}

func choiceOf(e pubsub.Event[Note], err error) (choice, error) {
	if loss, ok := errors.AsType[*pubsub.Loss](err); ok && (loss.Count > 0 || loss.Unknown) {
		return choice{Lost: loss.Count, Unknown: loss.Unknown}, nil
	}
	if err == nil && e.Value != noteOf(e.Value.N) {
		err = fmt.Errorf("nobody published %+v", e.Value)
	}
	return choice{Event: event{Value: e.Value.N, Topic: e.Topic, Publisher: e.Publisher, Priority: e.Priority}, Redelivered: e.Redelivered}, err
}

// checkStamps checks what the model has no values for: the time and the ID.
func (d *driver) checkStamps(h *handle, e pubsub.Event[Note]) error {
	n := e.Value.N
	if span := d.times[n]; e.Time.Before(span[0].Add(-clockSlack)) || e.Time.After(span[1].Add(clockSlack)) {
		return fmt.Errorf("event %d has the time %v, and was published from %v to %v", n, e.Time, span[0], span[1])
	}
	for _, other := range slices.Sorted(maps.Keys(h.ids)) {
		if id := h.ids[other]; cmp.Compare(id, e.ID) != cmp.Compare(other, n) {
			return fmt.Errorf("event %d had the ID %d, and event %d has %d", other, id, n, e.ID)
		}
	}
	if id, known := h.earlierIDs[n]; known && id != e.ID {
		return fmt.Errorf("event %d had the ID %d, and now has %d", n, id, e.ID)
	}
	h.ids[n] = e.ID
	return nil
}

func (h *handle) ack(value int) {
	h.held[value].Ack()
	delete(h.held, value)
}

func (d *driver) doWait(ctx context.Context, who subscriber) error {
	h, source := d.handles[who], string(who)
	if d.rules.Ordered() {
		source = ""
	}
	sched.Spawn(func() {
		e, err := h.Choose(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			e.Ack()
		}
		// A failure shows as an empty choice, which the model never allows here.
		got, _ := choiceOf(e, err)
		d.woken.EmitFrom(d.harness, source, wakening{who, got})
	})
	loop.Yield()
	return nil
}

func (d *driver) doDrain(ctx context.Context, _ none) (remainders, error) {
	all := remainders{}
	if err := d.flush(ctx); err != nil {
		return nil, err
	}
	for _, who := range slices.Sorted(maps.Keys(d.handles)) {
		var rest remainder
		for h, more := d.handles[who], true; more && ctx.Err() == nil; {
			if len(h.held) > 0 {
				for _, value := range slices.Sorted(maps.Keys(h.held)) {
					h.ack(value)
				}
				if err := d.flush(ctx); err != nil {
					return nil, err
				}
			}
			got, err := d.doChoose(ctx, who)
			if err != nil && !isEnding(err) {
				return nil, err
			}
			more = rest.add(got) && len(rest.Events) <= 2*len(d.times)
		}
		rest.recordIn(all, who)
	}
	return all, nil
}

func isEnding(err error) bool {
	return errors.Is(err, pubsub.ErrClosed) || errors.Is(err, pubsub.ErrLeft) || errors.Is(err, pubsub.ErrReplaced)
}
