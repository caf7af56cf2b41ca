package natsjs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// saveDelay is how long acknowledgements gather before they are stored.
	saveDelay = 50 * time.Millisecond
	// tidyTime is how long an ending client has to delete its consumers. They count against
	// the server's limit, which the next client may be near.
	tidyTime = 2 * time.Second
)

// A client is an [events.Backend]. Its methods queue jobs, and one goroutine
// does them in order. So no caller touches the network or NATS's locks.
type client struct {
	store    *store
	name, id string
	pubsub.Semantics
	ctx    context.Context // ends with the client, and its cause says why
	cancel context.CancelCauseFunc
	ended  sched.Cell[struct{}] // set once that goroutine has stopped

	hasJobs, unsaved signal
	presence         presence

	mu       sync.Mutex
	jobs     []job
	unsent   int   // bytes of the events that are not finished
	refusal  error // what new jobs fail with, once the client is ending
	offline  bool
	room     sched.Cond
	fillers  map[string]filler // by their subscriptions' names
	failures events.Failures

	// The rest is that goroutine's.
	membership
	batches uint64
	window  window
}

// A filler is a reader or a worker: the goroutine behind one subscription's pool.
type filler interface {
	pool() *events.Inbox
	// stop ends the pool.
	stop(why error)
	// stopped waits until the filler has given back what it must, or its client has ended.
	stopped()
	reconnected()
	// barrier returns one that is reached when the events so far are in the pool, or the pool is full.
	barrier() *barrier
}

// A job is an event to publish, or else something to do.
type job struct {
	event *nats.Msg
	do    func() error
	done  func(struct{}, error) // nil if nobody waits
}

// A signal wakes a goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func newClient(ctx context.Context, s *store, name string) (*client, error) {
	c := &client{
		store: s, name: name, id: s.id, Semantics: s.config.Semantics,
		hasJobs: newSignal(), unsaved: newSignal(), presence: presence{limit: s.config.Semantics.IdleTime, active: time.Now()}, fillers: map[string]filler{},
		window: window{size: largestBatch, most: largestBatch},
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	status := s.conn.StatusChanged(nats.CONNECTED, nats.RECONNECTING, nats.CLOSED)
	if err := c.claim(ctx); err != nil {
		c.cancel(err)
		return nil, err
	}
	go c.watch(status)
	go func() {
		c.work()
		tidying, cancel := context.WithTimeout(context.Background(), tidyTime)
		defer cancel()
		s.feeds.awaitClosed(tidying)
		c.ended.Set(struct{}{}, nil)
		s.conn.Close()
	}()
	return c, nil
}

func (c *client) kept() bool { return c.Delivery == pubsub.UntilAcknowledged }

// watch follows the connection.
func (c *client) watch(status <-chan nats.Status) {
	for now := nats.CONNECTED; ; {
		var lapse <-chan time.Time
		if now != nats.CONNECTED && c.IdleTime > 0 {
			lapse = time.After(max(c.presence.due(), saveDelay))
		}
		select {
		case <-c.ctx.Done():
			return
		case <-lapse:
			c.endPoolsIfIdle()
			continue
		case now = <-status:
		}
		c.mu.Lock()
		if c.offline = now != nats.CONNECTED; !c.presence.lapsed() {
			c.noteListening()
		}
		c.mu.Unlock()
		switch now {
		case nats.CONNECTED:
			// The name may have been taken meanwhile, which saving finds out.
			_ = c.submit(job{do: c.save})
			for _, f := range c.allFillers() {
				f.reconnected()
			}
		case nats.CLOSED:
			c.end(rpc.Errorf(rpc.Unavailable, "%w: NATS has ended the connection: %w", events.ErrClosed, cmp.Or(c.store.conn.LastError(), nats.ErrConnectionClosed)))
		default:
			c.store.beginEpoch()
			c.endIfStranded()
		}
	}
}

func (c *client) work() {
	var save, idle <-chan time.Time
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.hasJobs:
			c.doJobs()
		case <-c.unsaved:
			if save == nil {
				save = time.After(saveDelay)
			}
		case <-save:
			save = nil
			_ = c.save() // The next Flush saves again, and reports.
		case <-idle:
			idle = nil
			if c.leaveIfIdle(); c.kept() && c.presence.recorded() < 0 {
				_ = c.save() // The next renewal tries again.
			}
		}
		if idle == nil && c.member && c.IdleTime > 0 {
			idle = time.After(c.presence.due())
		}
	}
}

// doJobs does the first job, or the first batch of events.
func (c *client) doJobs() {
	c.mu.Lock()
	n := batchLength(c.jobs)
	jobs := slices.Clone(c.jobs[:n])
	clear(c.jobs[:n])
	if c.jobs = c.jobs[n:]; len(c.jobs) > 0 {
		c.hasJobs.raise()
	}
	c.mu.Unlock()
	if n == 0 {
		return
	}
	c.leaveIfIdle()
	if jobs[0].event == nil {
		c.finish(jobs, jobs[0].do())
	} else {
		c.publish(jobs)
	}
}

func (c *client) finish(jobs []job, err error) {
	c.mu.Lock()
	for _, j := range jobs {
		c.unsent -= j.size()
		if j.event != nil && j.done == nil {
			c.failures.Add(1, err)
		}
	}
	c.room.Broadcast()
	c.mu.Unlock()
	for _, j := range jobs {
		if j.done != nil {
			j.done(struct{}{}, err)
		}
	}
}

// submit queues a job, unless the client is ending.
func (c *client) submit(j job) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusal == nil {
		c.jobs = append(c.jobs, j)
		c.unsent += j.size()
		c.hasJobs.raise()
	}
	return c.refusal
}

// await submits a job and waits for it. The job is done even if ctx ends.
func (c *client) await(ctx context.Context, j job) error {
	_, err := loop.Park(ctx, func(resume func(struct{}, error)) {
		j.done = resume
		if err := c.submit(j); err != nil {
			resume(struct{}{}, err)
		}
	})
	return err
}

func (c *client) allFillers() []filler {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.fillers))
}

// refuse takes no more jobs, and ends the pools.
func (c *client) refuse(why error) {
	c.mu.Lock()
	why = cmp.Or(c.refusal, why)
	c.refusal = why
	c.room.Broadcast()
	c.mu.Unlock()
	for _, f := range c.allFillers() {
		f.stop(why)
	}
}

// end stops the client, and stores nothing.
func (c *client) end(why error) {
	c.refuse(why)
	c.mu.Lock()
	c.cancel(why)
	jobs := c.jobs
	c.jobs = nil
	c.mu.Unlock()
	c.finish(jobs, context.Cause(c.ctx))
}

// endIfStranded ends a client that is closing while offline, unless it has events to send.
func (c *client) endIfStranded() {
	c.mu.Lock()
	why, stranded := c.refusal, c.offline && c.unsent == 0
	c.mu.Unlock()
	if why != nil && stranded {
		c.end(why)
	}
}

func (c *client) Flush(ctx context.Context) error {
	if err := c.await(ctx, job{do: c.save}); err != nil {
		return err
	}
	var barriers []*barrier
	for _, f := range c.allFillers() {
		barriers = append(barriers, f.barrier())
	}
	for _, b := range barriers {
		if err := b.reached.Wait(ctx, "a pool to be up to date"); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.failures.Take(), context.Cause(c.ctx))
}

func (c *client) Close(ctx context.Context) error {
	_ = c.submit(job{do: func() error { return c.release(events.ErrClosed) }})
	c.refuse(events.ErrClosed)
	c.endIfStranded()
	err := c.ended.Wait(ctx, "the JetStream client to end")
	c.end(events.ErrClosed)
	c.mu.Lock()
	defer c.mu.Unlock()
	if failure := c.failures.Take(); failure != nil || c.unsent == 0 {
		return failure
	}
	return err
}
