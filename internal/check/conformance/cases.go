package conformance

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/rpcgen/rpcgen/examples/setcounter/pubsubmodel"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

const (
	alice = "alice"
	bob   = "bob"
	carol = "carol"
	// Publisher is the one component that never subscribes, and is never cut off.
	Publisher = "publisher"

	news  = "news.local"
	roomy = 8
)

var (
	deliveries = map[string]pubsub.Delivery{"best-effort": pubsub.BestEffort, "kept": pubsub.UntilAcknowledged}
	poolOrders = map[string]pubsub.PoolOrder{"fifo": pubsub.FIFO, "stack": pubsub.Stack, "priority": pubsub.ByPriority}
	joins      = map[string]pubsub.Join{
		"either": pubsub.JoinByEither, "subscribing": pubsub.JoinBySubscribing, "publishing": pubsub.JoinByPublishing,
	}
	orders = map[string]pubsub.Order{
		"any": pubsub.NotifyInAnyOrder, "arrival": pubsub.NotifyByArrival,
		"priority": pubsub.NotifyByPriority, "random": pubsub.NotifyAtRandom,
	}

	plain  = event{Publisher: Publisher, Topic: news}
	urgent = event{Publisher: Publisher, Topic: news, Priority: 1}
	own    = event{Publisher: alice, Topic: news}

	patterns = []string{"a", "a.b", "a.*", "*.b", "*", "*.*", "a.>", ">", "*.b.>", "a.*.c"}
	topics   = []string{"a", "b", "a.b", "a.bb", "b.b", "a.b.c", "a.b.c.d", "ab.b"}
)

// filters has each filter twice: for the back end, and as the model reads it.
var filters = map[string]struct {
	real    pubsub.Filter
	accepts func(n int) bool
}{
	"equal":     {pubsub.Where("N", pubsub.Equal, 2), func(n int) bool { return n == 2 }},
	"not equal": {pubsub.Where("N", pubsub.NotEqual, 2), func(n int) bool { return n != 2 }},
	"less":      {pubsub.Where("N", pubsub.Less, 2), func(n int) bool { return n < 2 }},
	"at most":   {pubsub.Where("N", pubsub.AtMost, 2), func(n int) bool { return n <= 2 }},
	"greater":   {pubsub.Where("N", pubsub.Greater, 2), func(n int) bool { return n > 2 }},
	"at least":  {pubsub.Where("N", pubsub.AtLeast, 2), func(n int) bool { return n >= 2 }},
	"prefix":    {pubsub.Where("Parity", pubsub.HasPrefix, "ev"), func(n int) bool { return n%2 == 0 }},
	"and": {
		pubsub.And(pubsub.Where("Parity", pubsub.Equal, "odd"), pubsub.Where("N", pubsub.Greater, 1)),
		func(n int) bool { return n%2 == 1 && n > 1 },
	},
	"or not": {
		pubsub.Or(pubsub.Where("N", pubsub.Equal, 1), pubsub.Not(pubsub.Where("N", pubsub.Less, 4))),
		func(n int) bool { return n == 1 || n >= 4 },
	},
}

// ownRules are a subscriber's ways to choose. Under the last, the pool's order breaks ties.
var ownRules = map[string]pubsubmodel.Rule{
	"even":        {Match: func(n int) bool { return n%2 == 0 }},
	"highest odd": {Match: func(n int) bool { return n%2 == 1 }, Compare: func(a, b int) int { return b - a }},
	"odd first":   {Compare: func(a, b int) int { return b%2 - a%2 }},
}

// interests are named by their pool, their rank, their pattern or their filter.
func interests() map[string]pubsubmodel.Interest {
	all := map[string]pubsubmodel.Interest{
		"roomy":  {Pattern: news, Order: pubsub.FIFO, Size: roomy},
		"ranked": {Pattern: news, Order: pubsub.FIFO, Size: roomy, Rank: 1},
		"single": {Pattern: news, Order: pubsub.FIFO, Size: 1},
	}
	for name, order := range poolOrders {
		all[name] = pubsubmodel.Interest{Pattern: news, Order: order, Size: 2}
		all["roomy "+name] = pubsubmodel.Interest{Pattern: news, Order: order, Size: roomy}
	}
	for _, pattern := range patterns {
		all[pattern] = pubsubmodel.Interest{Pattern: pattern, Order: pubsub.FIFO, Size: 2 * len(topics)}
	}
	for name, filter := range filters {
		// The pool is small, since an event that is filtered out must take no room.
		all[name] = pubsubmodel.Interest{Pattern: news, Order: pubsub.FIFO, Size: 2, Accepts: filter.accepts}
	}
	return all
}

// Cases returns every case, in a fixed order.
func Cases() (all []Case) {
	for name, order := range orders {
		all = append(all, Case{Name: "order/" + name, Semantics: pubsub.Semantics{Order: order}, scenario: notifying})
	}
	for name, delivery := range deliveries {
		add := func(family string, c Case) {
			c.Name, c.Semantics.Delivery = family+"/"+name, delivery
			all = append(all, c)
		}
		for pool := range poolOrders {
			add("pool/"+pool, Case{scenario: pooling(pool)})
			add("batch/"+pool, Case{scenario: batching(pool)})
			add("rule/"+pool, Case{scenario: ruling(pool)})
			add("reconnect/"+pool, Case{scenario: reconnecting(pool)})
		}
		for how, join := range joins {
			add("join/"+how, Case{Semantics: pubsub.Semantics{Join: join}, scenario: joining})
			add("idle/"+how, Case{Semantics: pubsub.Semantics{Join: join, IdleTime: time.Second}, scenario: idling})
		}
		for family, script := range scripts {
			add(family, Case{script: script})
		}
		add("queue/working", Case{queued: true, scenario: working})
		add("queue/dawdling", Case{queued: true, Semantics: pubsub.Semantics{IdleTime: time.Second}, scenario: dawdling})
		add("members", Case{NeedsMembers: true, scenario: listing})
		add("slow", Case{scenario: lagging})
		add("outage", Case{NeedsCut: true, scenario: beingCutOff})
		add("absence", Case{scenario: returning})
		add("takeover", Case{scenario: takingOver})
		add("racing", Case{racing: true, scenario: racing})
		add("wildcards", Case{scenario: matching})
		add("filters", Case{scenario: filtering})
	}
	all = append(all, Case{
		Name: "backlog/kept", Semantics: pubsub.Semantics{Delivery: pubsub.UntilAcknowledged}, Backlog: 1, scenario: overflowing,
	})
	slices.SortFunc(all, func(a, b Case) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func numbered(e event, value int) event {
	e.Value = value
	return e
}

func anyOf(calls ...model.Scenario) model.Scenario { return model.Loop(model.OneOf(calls...)) }

func (a *actions) subscribing(who subscriber, interest string) model.Scenario {
	return a.subscribe.With(request{who, interest})
}

// consuming is any of the calls that a subscriber makes on its pool.
func (a *actions) consuming(who subscriber) model.Scenario {
	return model.OneOf(a.choose.With(who), a.ack, a.length.With(who))
}

// notifying has three subscribers arrive in every order, and wait for events.
func notifying(a *actions) model.Scenario {
	round := model.Sequence(a.wait.With(bob), a.wait.With(carol), a.wait.With(alice), a.publishing(2, plain))
	return model.Sequence(
		model.Interleave(a.subscribing(alice, "roomy"), a.subscribing(bob, "ranked"), a.subscribing(carol, "roomy")),
		round, a.unsubscribe.With(alice), a.subscribing(alice, "ranked"), round,
	)
}

func pooling(pool string) func(*actions) model.Scenario {
	return func(a *actions) model.Scenario {
		publish := a.publishing(4, plain)
		if poolOrders[pool] == pubsub.ByPriority {
			publish = a.publishing(3, plain, urgent)
		}
		return model.Sequence(a.subscribing(alice, pool), anyOf(publish, a.consuming(alice)))
	}
}

func batching(pool string) func(*actions) model.Scenario {
	return func(a *actions) model.Scenario {
		burst := func(first int) model.Scenario {
			return a.burst.With([]event{numbered(plain, first), numbered(urgent, first+1), numbered(plain, first+2)})
		}
		return model.Sequence(
			a.subscribing(alice, pool), a.subscribing(bob, "roomy"), burst(1), model.Loop(a.consuming(alice)), burst(4),
		)
	}
}

func ruling(pool string) func(*actions) model.Scenario {
	return func(a *actions) model.Scenario {
		burst := a.burst.With([]event{numbered(plain, 1), numbered(plain, 2), numbered(urgent, 3), numbered(urgent, 4)})
		choices := []model.Scenario{a.choose.With(alice)}
		for _, name := range slices.Sorted(maps.Keys(ownRules)) {
			choices = append(choices, a.chooseBy.With(preference{alice, name}))
		}
		return model.Sequence(a.subscribing(alice, "roomy "+pool), burst, anyOf(choices...))
	}
}

func reconnecting(pool string) func(*actions) model.Scenario {
	return func(a *actions) model.Scenario {
		calls := model.OneOf(a.consuming(alice), a.interrupt.With(alice))
		later := func(e event, value int) model.Scenario {
			return model.Sequence(a.publish.With(numbered(e, value)), model.Loop(calls))
		}
		return model.Sequence(a.subscribing(alice, pool), later(plain, 1), later(urgent, 2), later(plain, 3))
	}
}

func joining(a *actions) model.Scenario {
	const second = alice + "/second"
	return anyOf(
		a.publishing(2, own), a.subscribing(alice, "roomy"), a.subscribing(second, "roomy"),
		a.unsubscribe.With(alice), a.unsubscribe.With(second), model.Sequence(a.close.With(alice), a.connect.With(alice)),
	)
}

func idling(a *actions) model.Scenario {
	publish := func(value int) model.Scenario { return a.publish.With(numbered(own, value)) }
	tick, subscribe, choose := a.tick, a.subscribing(alice, "roomy"), a.choose.With(alice)
	joined := model.Sequence(subscribe, publish(1))
	if a.rules.Join == pubsub.JoinByPublishing {
		joined = model.Sequence(publish(1), subscribe, publish(2))
	}
	restart := model.Sequence(a.close.With(alice), a.connect.With(alice))
	// A subscriber stays whatever it does. Without a subscription, only publishing keeps it.
	before := model.OneOf(model.Sequence(), a.unsubscribe.With(alice), restart)
	between := model.OneOf(model.Sequence(), publish(3), a.interrupt.With(alice), a.unsubscribe.With(alice), restart)
	// Between them, these two show whether the component is a member.
	probe := model.Interleave(publish(4), subscribe)
	return model.Sequence(joined, before, tick, between, tick, choose, probe)
}

func listing(a *actions) model.Scenario {
	return model.Sequence(anyOf(
		a.publishing(1, own, plain), a.subscribing(alice, "roomy"), a.unsubscribe.With(alice),
		a.close.With(alice), a.connect.With(alice),
	), a.members, a.connect.With(alice), a.members)
}

// lagging shows that a subscriber that takes nothing costs another nothing.
func lagging(a *actions) model.Scenario {
	return model.Sequence(a.subscribing(alice, "single"), a.subscribing(bob, "fifo"), anyOf(a.publishing(3, plain), a.consuming(bob)))
}

func beingCutOff(a *actions) model.Scenario {
	return model.Sequence(a.subscribing(alice, "fifo"), anyOf(a.publishing(2, plain), a.consuming(alice), a.cut.With(alice), a.mend.With(alice)))
}

func returning(a *actions) model.Scenario {
	calls := anyOf(a.publishing(3, plain), a.choose.With(alice), a.ack)
	return model.Sequence(
		a.subscribing(alice, "fifo"), calls, a.close.With(alice), calls, a.connect.With(alice),
		model.OneOf(a.subscribing(alice, "single"), a.subscribing(alice, "stack")), model.Repeat(a.publish, 0, 1),
	)
}

func takingOver(a *actions) model.Scenario {
	calls := anyOf(a.publishing(2, plain), a.choose.With(alice), a.ack)
	return model.Sequence(a.subscribing(alice, "fifo"), calls, a.connect.With(alice), calls, a.subscribing(alice, "fifo"))
}

func overflowing(a *actions) model.Scenario {
	calls := anyOf(a.publishing(4, plain), a.consuming(alice))
	restart := model.Sequence(a.close.With(alice), a.connect.With(alice), a.subscribing(alice, "single"))
	return model.Sequence(a.subscribing(alice, "single"), calls, model.OneOf(model.Sequence(), a.interrupt.With(alice), restart))
}

// racing breaks the connection while events and acknowledgements are on their way.
func racing(a *actions) model.Scenario {
	calls := anyOf(a.publishing(2, plain), a.choose.With(alice), a.ack)
	return model.Sequence(a.subscribing(alice, "fifo"), calls, a.interrupt.With(alice), calls)
}

func matching(a *actions) model.Scenario {
	var subscriptions, events []model.Scenario
	for _, pattern := range patterns {
		subscriptions = append(subscriptions, a.subscribing(subscriber(alice+"/"+strconv.Itoa(len(subscriptions))), pattern))
	}
	for _, topic := range topics {
		events = append(events, a.publish.With(event{Value: len(events) + 1, Publisher: Publisher, Topic: topic}))
	}
	foreign := a.publish.With(event{Value: len(events) + 1, Publisher: Publisher, Topic: "a.b", Foreign: true})
	return model.Sequence(model.Sequence(subscriptions...), model.Sequence(events...), model.Repeat(foreign, 0, 1))
}

func filtering(a *actions) model.Scenario {
	var subscriptions []model.Scenario
	for i, name := range slices.Sorted(maps.Keys(filters)) {
		subscriptions = append(subscriptions, a.subscribing(subscriber(alice+"/"+strconv.Itoa(i)), name))
	}
	return model.Sequence(model.Sequence(subscriptions...), model.Loop(a.publishing(4, plain)))
}
