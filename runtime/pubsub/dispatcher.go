package pubsub

import (
	"cmp"
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/embedded"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Dispatcher passes events from publishers to subscribers. It runs on a loop
// apart from its node's, keeps everything in memory, and ends with the node. It then
// logs how many events were still unacknowledged.
type Dispatcher struct {
	node   *rpc.Node
	server *embedded.Dispatcher
}

// Limits bound what a dispatcher holds. A zero field keeps its default.
type Limits struct {
	// Backlog is how many events are held for one subscription beyond its pool's
	// size. Further ones are lost. A [Queue] counts as one subscription, with the pool size of
	// the worker that set its terms, and its [DeadLetters] as another. The default is 1,048,576.
	Backlog int
	// Memory is how many bytes of events are held for all subscriptions, with what
	// they share counted once. One subscription gets at most an eighth. When all is
	// in use, dead letters are dropped first, down to a 1,024th for each queue. Then
	// the subscriptions that hold the most lose events. The default is 1 GiB.
	Memory int
	// Components is how many there can be, absent ones included. Further ones are
	// refused with ResourceExhausted. The default is 65,536.
	Components int
	// Subscriptions is the same for subscriptions. Each queue counts as one, and so does
	// each of its workers. The default is 65,536.
	Subscriptions int
	// Absence is how long after losing its connection a component is forgotten,
	// unless it is named and has subscriptions under [UntilAcknowledged]. The
	// default is a minute.
	Absence time.Duration
}

// A ServeOption configures [Serve].
type ServeOption struct{ apply func(*embedded.Config) }

// Limit sets the dispatcher's limits.
func Limit(limits Limits) ServeOption {
	return ServeOption{func(c *embedded.Config) { c.Limits = embedded.Limits(limits) }}
}

// Service applies options, such as [rpc.Allow], to the dispatcher's service.
func Service(options ...rpc.ServiceOption) ServeOption {
	return ServeOption{func(c *embedded.Config) { c.Options = append(c.Options, options...) }}
}

// Serve puts a dispatcher on node. Like registering a service twice, doing so twice panics.
func Serve(node *rpc.Node, semantics Semantics, options ...ServeOption) (*Dispatcher, error) {
	if err := semantics.Check(); err != nil {
		return nil, err
	}
	config := embedded.Config{
		ByPriority:       semantics.Order == NotifyByPriority,
		AtRandom:         semantics.Order == NotifyAtRandom,
		PublishingJoins:  semantics.Join != JoinBySubscribing,
		SubscribingJoins: semantics.Join != JoinByPublishing,
		Keep:             semantics.Delivery == UntilAcknowledged,
		IdleTime:         semantics.IdleTime,
	}
	for _, option := range options {
		option.apply(&config)
	}
	l := &config.Limits
	if min(l.Backlog, l.Memory, l.Components, l.Subscriptions) < 0 || l.Absence < 0 {
		return nil, rpc.Errorf(rpc.InvalidArgument, "a limit is negative in %+v", *l)
	}
	*l = embedded.Limits{
		Backlog:       cmp.Or(l.Backlog, 1<<20),
		Memory:        cmp.Or(l.Memory, 1<<30),
		Components:    cmp.Or(l.Components, 1<<16),
		Subscriptions: cmp.Or(l.Subscriptions, 1<<16),
		Absence:       cmp.Or(l.Absence, time.Minute),
	}
	return &Dispatcher{node, embedded.Serve(node, config)}, nil
}

// Connect is [Connect] for a component on the dispatcher's own node, which
// need not listen. It has the identity "".
func (d *Dispatcher) Connect(ctx context.Context, name string) (*Client, error) {
	return connect(ctx, d.node, d.server.Local(), "", name)
}

// Members returns the sorted names of the components that have joined and not
// left, with "" for each anonymous one.
func (d *Dispatcher) Members(ctx context.Context) ([]string, error) { return d.server.Members(ctx) }
