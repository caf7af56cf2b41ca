package natsjs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/internal/events"
)

const (
	// What a client can say of a delivery.
	sayAck     = "+ACK"
	sayWorking = "+WPI"
	sayNak     = "-NAK"
	// mostLate bounds the deliveries that are remembered for a late acknowledgement.
	mostLate = 1 << 16
)

// A claim is an event that the server has delivered to this subscriber, and gives nobody else while its lease is renewed.
type claim struct {
	event   events.Event
	history stored.History // whose blame is as stored, and out of date
	blame   events.Blame   // without the try that is running
	stake   stake
	reply   string
	chosen  bool
	// leaving says that it is being given back, to rest for pause. gone says that it is no claim any more.
	leaving, gone bool
	pause         time.Duration
}

// A stake is what the stored history says of a claim, for the case that this process dies. An event
// under suspicion gets one before it enters the pool, so a crash does not count against it until then.
type stake struct {
	pooled, alone bool
	stage         events.Stage
}

// A verdict is what to tell the server about a delivery.
type verdict struct{ reply, text string }

// claims are what one subscriber has of a queue's consumer. Their changes are noted at once, and
// reach the server with settle, which can be tried again after any failure.
type claims struct {
	queue    *queue
	rules    *events.Queue
	consumer *jetstream.ConsumerInfo

	byID    map[uint64]*claim
	bytes   int
	running int       // how many are chosen
	renewed time.Time // no lease began before this
	// late has the reply subjects of the events that were taken from the subscriber.
	late map[uint64]string

	arrived  []*nats.Msg
	skipped  int      // how many that arrived since the last pull were not for the queue
	changed  []*claim // their histories are to be written
	verdicts []verdict
}

func newClaims(q *queue, rules *events.Queue, consumer *jetstream.ConsumerInfo) *claims {
	return &claims{queue: q, rules: rules, consumer: consumer, byID: map[uint64]*claim{}, late: map[uint64]string{}}
}

func (cs *claims) identity() string { return cs.consumer.Config.Metadata[identityKey] }

// lapsed reports whether the server may have given the events to others.
func (cs *claims) lapsed() bool {
	return len(cs.byID) > 0 && time.Since(cs.renewed) > cs.consumer.Config.AckWait
}

// sort turns the messages that have arrived into claims. It passes each to offer, or else to lose
// with the name of its type if it is the queue's and cannot be read. Those with no try left go to neither.
func (cs *claims) sort(ctx context.Context, offer func(*claim), lose func(typeName string)) error {
	r := &cs.queue.record
	past := histories{cs.queue, cs.identity(), map[uint64]stored.Page{}}
	for ; len(cs.arrived) > 0; cs.arrived = cs.arrived[1:] {
		m := cs.arrived[0]
		c, typeName, err := cs.decode(m)
		if err != nil || typeName != r.Type || !cs.rules.Dead && !r.Filter.Match(c.event.Data) {
			if err != nil || typeName != r.Type && !r.SkipOtherTypes {
				lose(typeName)
			}
			cs.verdicts, cs.skipped = append(cs.verdicts, verdict{m.Reply, sayAck}), cs.skipped+1
			continue
		}
		if held := cs.byID[c.event.ID]; held != nil {
			held.reply, held.history.Delivery = c.reply, c.history.Delivery
			continue
		}
		if !cs.rules.Dead {
			if c.history, c.blame, err = past.asOf(ctx, cs.rules, c.event.ID, c.history.Delivery); err != nil {
				return err
			}
		}
		c.event.Try, c.event.Redelivered = cs.rules.Label(c.blame)
		c.event.Redelivered = c.event.Redelivered || c.event.ID <= r.Repeats
		if len(cs.byID) == 0 {
			cs.renewed = time.Now()
		}
		cs.byID[c.event.ID] = c
		if cs.bytes += len(c.event.Data) + events.Envelope; cs.rules.Spent(c.blame) {
			cs.giveBack(c, 0)
		} else {
			offer(c)
		}
	}
	cs.arrived = nil
	return nil
}

func (cs *claims) decode(m *nats.Msg) (c *claim, typeName string, err error) {
	metadata, err := m.Metadata()
	if err != nil {
		return nil, "", err
	}
	body, err := stored.EventCodec().Unmarshal(m.Data)
	if err != nil {
		return nil, "", err
	}
	c = &claim{reply: m.Reply, history: stored.History{Delivery: metadata.NumDelivered}, event: events.Event{
		ID: cs.queue.record.Base + metadata.Sequence.Stream, Origin: &events.Origin{Publisher: body.Publisher},
		Priority: body.Priority, Time: body.Time, Data: body.Data,
	}}
	if e := &c.event; cs.rules.Dead {
		e.ID, c.blame.Tries, e.Origin.Topic, err = parseDeadSubject(m.Subject)
	} else {
		e.Origin.Topic, err = cs.queue.topicOf(m.Subject)
	}
	return c, body.Type, err
}

func (cs *claims) care(c *claim) events.Care { return cs.rules.Care(c.blame) }

func (cs *claims) choose(c *claim) {
	if !c.chosen {
		c.chosen, cs.running = true, cs.running+1
	}
	if c.stake.pooled && c.stake.stage == events.Unchosen {
		cs.charge(c, events.Chosen, false)
	}
}

func (cs *claims) remove(c *claim, text string) {
	if c.chosen {
		cs.running--
	}
	delete(cs.byID, c.event.ID)
	cs.bytes -= len(c.event.Data) + events.Envelope
	if c.gone = true; text != "" {
		cs.verdicts = append(cs.verdicts, verdict{c.reply, text})
	}
}

func (cs *claims) acknowledge(id uint64) {
	if c := cs.byID[id]; c != nil {
		cs.remove(c, sayAck)
	} else if reply := cs.late[id]; reply != "" {
		cs.verdicts = append(cs.verdicts, verdict{reply, sayAck})
	}
	delete(cs.late, id)
}

// keepLate lets an event be acknowledged after it has been given back.
func (cs *claims) keepLate(c *claim) {
	if len(cs.late) >= mostLate {
		clear(cs.late)
	}
	cs.late[c.event.ID] = c.reply
}

// fail uses up an event's try, and gives it back.
func (cs *claims) fail(c *claim, by uint64, pause time.Duration) {
	h := &c.history
	c.blame, h.Failer, h.Until = cs.rules.Failed(c.blame), by, time.Now().Add(pause).Add(min(cs.rules.AckTime, 24*time.Hour)).UnixNano()
	cs.giveBack(c, pause)
}

func (cs *claims) giveBack(c *claim, pause time.Duration) {
	if !c.leaving && !c.gone {
		c.leaving, c.stake, c.pause = true, stake{}, pause
		cs.changed = append(cs.changed, c)
	}
}

// charge sets the stake of an event that is in the pool, or about to enter it.
func (cs *claims) charge(c *claim, stage events.Stage, alone bool) {
	if s := (stake{true, alone, stage}); c.stake != s && !c.leaving && !cs.rules.Dead {
		c.stake, cs.changed = s, append(cs.changed, c)
	}
}

// renew extends every lease.
func (cs *claims) renew(ctx context.Context) error {
	began, all := time.Now(), make([]verdict, 0, len(cs.byID))
	for _, c := range cs.byID {
		all = append(all, verdict{c.reply, sayWorking})
	}
	err := cs.tell(ctx, all)
	if err == nil {
		cs.renewed = began
	}
	return err
}

// settle stores histories and dead letters, and only then lets go of their events.
func (cs *claims) settle(ctx context.Context) error {
	slices.SortFunc(cs.changed, func(a, b *claim) int { return cmp.Compare(a.event.ID, b.event.ID) })
	for len(cs.changed) > 0 {
		n := 1
		for n < len(cs.changed) && pageOf(cs.changed[n].event.ID) == pageOf(cs.changed[0].event.ID) {
			n++
		}
		if err := cs.settlePage(ctx, cs.changed[:n]); err != nil {
			return err
		}
		if cs.changed = cs.changed[n:]; len(cs.verdicts) >= pullEvents {
			if err := cs.sendVerdicts(ctx); err != nil {
				return err
			}
		}
	}
	cs.changed = nil
	return cs.sendVerdicts(ctx)
}

func (cs *claims) settlePage(ctx context.Context, page []*claim) error {
	var all []stored.History
	var buried int
	var first uint64
	defer func() {
		if buried > 0 {
			cs.rules.LogDead(cs.queue.log, buried, first)
		}
	}()
	for _, c := range page {
		switch {
		case c.gone, cs.rules.Dead:
		case cs.rules.Spent(c.blame):
			if err := cs.bury(ctx, c); err != nil {
				return err
			}
			buried, first = buried+1, cmp.Or(first, c.event.ID)
		default:
			h, b := c.history, c.blame
			if c.stake.pooled {
				b = cs.rules.Crashed(b, c.stake.stage, c.stake.alone)
			}
			h.Returned, h.Tries, h.Doubts, h.Suspect = c.leaving, int(b.Tries), b.Doubts, b.Suspect
			all = append(all, h)
		}
	}
	if len(all) > 0 {
		if err := cs.queue.writePage(ctx, cs.identity(), all); err != nil {
			return err
		}
	}
	for _, c := range page {
		switch {
		case c.gone, !c.leaving:
		case cs.lapsed():
			cs.remove(c, "") // A word from here would take it from its next worker.
		case c.pause > 0:
			cs.remove(c, fmt.Sprint(sayNak, " ", c.pause))
		default:
			cs.remove(c, sayNak)
		}
	}
	return nil
}

// bury makes an event a dead letter. Doing so twice stores one, since a subject keeps only its last message.
func (cs *claims) bury(ctx context.Context, c *claim) error {
	q, e := cs.queue, &c.event
	data, err := stored.EventCodec().Marshal(stored.Event{Publisher: e.Origin.Publisher, Type: q.record.Type, Priority: e.Priority, Time: e.Time, Data: e.Data})
	if err == nil {
		_, err = q.js.Publish(ctx, q.deadSubject(q.record.ID, e.ID, int(c.blame.Tries), e.Origin.Topic), data, jetstream.WithRetryAttempts(0))
	}
	if err == nil {
		cs.remove(c, sayAck)
	}
	return err
}

func (cs *claims) sendVerdicts(ctx context.Context) error {
	err := cs.tell(ctx, cs.verdicts)
	if err == nil {
		cs.verdicts = nil
	} else {
		// Only an acknowledgement is safe to repeat. The other events come back when their leases end.
		cs.verdicts = slices.DeleteFunc(cs.verdicts, func(v verdict) bool { return v.text != sayAck })
		if len(cs.verdicts) > 0 {
			// A consumer that does not know the delivery never answers its acknowledgement, but does answer this.
			cs.verdicts = append(cs.verdicts, verdict{cs.verdicts[0].reply, sayWorking})
		}
	}
	return err
}

// tell waits until the server has taken the verdicts, which it does in order.
func (cs *claims) tell(ctx context.Context, all []verdict) error {
	if len(all) == 0 {
		return nil
	}
	for _, v := range all[:len(all)-1] {
		if err := cs.queue.conn.Publish(v.reply, []byte(v.text)); err != nil {
			return err
		}
	}
	// Silence must leave the step time for the audit that finds its cause.
	ctx, cancel := context.WithTimeout(ctx, shortestLease)
	defer cancel()
	last := all[len(all)-1]
	_, err := cs.queue.conn.RequestWithContext(ctx, last.reply, []byte(last.text))
	return err
}
