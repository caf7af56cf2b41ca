package embedded

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
)

// A subscriber is the client's side of a subscription.
type subscriber struct {
	number    uint64
	inbox     *events.Inbox
	request   *protocol.Subscribe
	confirmed bool

	// These belong to the client's loop. The counts in state change as events come and
	// go, so that it can be sent to a dispatcher that has forgotten the subscription.
	state  protocol.Subscribe
	origin *events.Origin // of the latest event, which the next is likely to share
	credit credit
	round  uint64 // as in protocol.Parcel
}

// works reports whether the subscriber is a queue's worker.
func (s *subscriber) works() bool { return s.state.Spec.Queue != nil }

// appendReport appends what a worker has done since the last time.
func (s *subscriber) appendReport(acks []protocol.Ack) []protocol.Ack {
	r := s.inbox.TakeReport()
	s.state.Told, s.state.ToldGaps = r.Told, r.ToldGaps
	last := protocol.Ack{Subscription: s.number, Told: r.Told, ToldGaps: r.ToldGaps, Round: s.round}
	for outcome, spans := range [...][]events.Span{
		protocol.Acknowledged: r.Acked, protocol.Chosen: r.Chosen, protocol.Refused: r.Refused,
		protocol.Failed: r.Failed, protocol.Returned: r.Returned, protocol.Abandoned: r.Abandoned,
	} {
		if ack := last; len(spans) > 0 {
			ack.Outcome, ack.Events = protocol.Outcome(outcome), spans
			acks = append(acks, ack)
		}
	}
	last.Demand = new(r.Demand)
	return append(acks, last)
}

// A roster numbers a client's subscribers, finds them, and knows which have something to acknowledge.
type roster struct {
	byNumber   map[uint64]*subscriber
	byName     map[string]*subscriber
	lastNumber uint64
	acking     []*subscriber
}

func newRoster() roster {
	return roster{byNumber: map[uint64]*subscriber{}, byName: map[string]*subscriber{}}
}

// add returns a new subscriber, which the caller gives an inbox.
func (r *roster) add(spec events.Spec) *subscriber {
	r.lastNumber++
	s := &subscriber{number: r.lastNumber, request: &protocol.Subscribe{Spec: spec}, state: protocol.Subscribe{Spec: spec}, origin: new(events.Origin)}
	r.byNumber[s.number], r.byName[spec.Name] = s, s
	return s
}

func (r *roster) numbered(number uint64) *subscriber { return r.byNumber[number] }
func (r *roster) named(name string) *subscriber      { return r.byName[name] }

func (r *roster) drop(s *subscriber, reason error) {
	r.end(s, reason)
	delete(r.byNumber, s.number)
	delete(r.byName, s.inbox.Spec().Name)
}

// all returns the subscribers, oldest first.
func (r *roster) all() []*subscriber {
	return slices.SortedFunc(maps.Values(r.byNumber), func(a, b *subscriber) int { return cmp.Compare(a.number, b.number) })
}

func (r *roster) endInboxes(reason error) {
	for _, s := range r.all() {
		r.end(s, reason)
	}
}

// end ends the inbox of s. A worker then has a last report, of the events that it gives up.
func (r *roster) end(s *subscriber, reason error) {
	if s.inbox.End(reason); s.works() {
		r.noteAck(s)
	}
}

// positions says how far each subscriber has got.
func (r *roster) positions() (all []protocol.Position) {
	for _, s := range r.all() {
		all = append(all, protocol.Position{Subscription: s.number, Received: s.state.Received})
	}
	return all
}

func (r *roster) noteAck(s *subscriber) { r.acking = append(r.acking, s) }
func (r *roster) hasAcks() bool         { return len(r.acking) > 0 }
func (r *roster) dropAcks()             { r.acking = nil }

// owesAcks is [acknowledges] for what has not been taken yet.
func (r *roster) owesAcks(keeps bool) bool {
	return slices.ContainsFunc(r.acking, func(s *subscriber) bool { return keeps && !s.works() || s.inbox.HasAcks() })
}

// takeAcks appends what the subscribers have acknowledged since the last time.
func (r *roster) takeAcks(acks []protocol.Ack) []protocol.Ack {
	for _, s := range r.acking {
		if s.works() {
			acks = s.appendReport(acks)
			continue
		}
		var spans []events.Span
		spans, s.state.Told, s.state.ToldGaps = s.inbox.TakeAcks()
		for _, span := range spans {
			s.state.Unacknowledged -= span.Last - span.First + 1
		}
		acks = append(acks, protocol.Ack{Subscription: s.number, Events: spans, Told: s.state.Told, ToldGaps: s.state.ToldGaps})
	}
	r.acking = slices.Delete(r.acking, 0, len(r.acking))
	return acks
}
