package loop

import (
	"context"
	"log/slog"

	"github.com/rpcgen/rpcgen/internal/logs"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// ErrClosed is what a fiber's waits return once its loop is closed.
var ErrClosed = sched.ErrClosed

type box[T any] = opaque.Box[T]

// A Loop runs fibers one at a time, in the order that they became ready, unless
// it was made with [ByPriority]. Its methods may be called from any goroutine.
type Loop struct{ box[*sched.Loop] }

// An Option configures a Loop.
type Option struct{ apply func(*config) }

type config struct {
	log        *slog.Logger
	byPriority bool
}

// Logger sets where panics and stalls are reported. The default is [slog.Default].
func Logger(log *slog.Logger) Option { return Option{func(c *config) { c.log = log }} }

// New returns a running loop.
func New(options ...Option) *Loop {
	c := config{log: slog.Default()}
	for _, o := range options {
		o.apply(&c)
	}
	host := sched.CurrentHost()
	log, _ := logs.Throttled(host, c.log)
	l := sched.NewLoop(host, log)
	if c.byPriority {
		l.UsePriorities()
	}
	return &Loop{opaque.Of(l)}
}

// Go runs f as a fiber, with a context that ends when the loop closes. A panic
// in f is logged and, like [runtime.Goexit], ends that fiber alone.
//
// If a handler starts the fiber, the handler's context lasts until the fiber has ended.
func (l *Loop) Go(f func(ctx context.Context), options ...FiberOption) {
	traits := sched.Inherited()
	for _, o := range options {
		traits = o.apply(traits)
	}
	opaque.Open(l).GoWith(traits, sched.CurrentLifetime(sched.CurrentParker()), f)
}

// A FiberOption configures the fiber that [Loop.Go] starts.
type FiberOption struct {
	apply func(sched.Traits) sched.Traits
}

// Do runs f as a fiber and returns its error. A panic in f comes back as an error.
//
// When Do returns, f is not running: if ctx ends before f starts, f never runs,
// and after that Do waits for f, which has the same ctx.
func (l *Loop) Do(ctx context.Context, f func(ctx context.Context) error) error {
	return opaque.Open(l).Do(ctx, f)
}

// Close fails every wait of the loop's fibers with [ErrClosed], and gives the
// fibers two seconds to end. Called from one of them, it does not wait.
func (l *Loop) Close() { opaque.Open(l).Close() }
