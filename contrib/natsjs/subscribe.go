package natsjs

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

func (c *client) Subscribe(ctx context.Context, spec events.Spec) (*events.Inbox, error) {
	var r filler
	var undo func() error
	err := c.await(ctx, job{do: func() (err error) {
		if err = ctx.Err(); err == nil {
			r, undo, err = c.subscribe(spec)
		}
		return err
	}})
	if err == nil {
		return r.pool(), nil
	}
	// The job may succeed after the caller has given up.
	_ = c.submit(job{do: func() error {
		if undo == nil {
			return nil
		}
		return undo()
	}})
	return nil, err
}

// subscribe starts a subscription. It returns an undo if it has changed anything, which it may have along with an error.
func (c *client) subscribe(spec events.Spec) (_ filler, undo func() error, err error) {
	_, dormant := c.dormant[spec.Name]
	switch {
	case !c.member && c.Join == pubsub.JoinByPublishing:
		return nil, nil, events.ErrPublishFirst
	case c.fillers[spec.Name] != nil, dormant && spec.Queue != nil:
		return nil, nil, spec.NameTaken()
	case spec.Queue == nil:
		return c.read(spec)
	}
	w, err := newWorker(c, spec)
	if err != nil {
		return nil, nil, err
	}
	wasMember := c.member
	c.add(w)
	go w.run()
	return w, func() error {
		if c.drop(w, events.ErrClosed) {
			c.member = wasMember || len(c.fillers) > 0
		}
		return nil
	}, nil
}

// add takes on a subscription, which makes the component a member.
func (c *client) add(f filler) {
	c.leaveIfIdle() // Subscribing may have waited out an outage, which has ended the other pools.
	c.mu.Lock()
	c.fillers[f.pool().Spec().Name] = f
	refusal := c.refusal
	c.mu.Unlock()
	if refusal != nil {
		f.stop(refusal)
	}
	c.member = true
	c.touch()
}

// read starts a subscription that shares no queue, or continues a dormant one.
func (c *client) read(spec events.Spec) (_ filler, undo func() error, err error) {
	earlier, continued := c.dormant[spec.Name]
	if continued && earlier.Type != spec.Type {
		return nil, nil, spec.OtherType(earlier.Type)
	}
	var info *jetstream.StreamInfo
	err = c.store.retry(c.ctx, func(ctx context.Context) (err error) {
		info, err = c.store.events.Info(ctx)
		return err
	})
	if err != nil {
		return nil, nil, withCode("subscribing", err)
	}
	place := newPlace(spec, identityOf(info), newestOf(info))
	if continued {
		place = resume(earlier, place)
	}
	wasMember, expired := c.member, slices.Index(c.expired, spec.Name)
	if expired >= 0 {
		place.Untold.Unknown, c.expired = true, slices.Delete(c.expired, expired, expired+1)
	}
	r := newReader(c, spec, place)
	r.inbox.Continued = continued
	delete(c.dormant, spec.Name)
	c.add(r)
	undo = func() error {
		if !c.drop(r, events.ErrClosed) {
			return nil
		}
		if continued {
			c.dormant[spec.Name] = earlier
		} else if expired >= 0 {
			c.expired = append(c.expired, spec.Name)
		}
		c.member = wasMember || len(c.fillers) > 0
		return c.save()
	}
	if err := r.audit(); refusesFeed(err) {
		return r, undo, withCode("subscribing", err)
	}
	go r.run()
	return r, undo, c.save()
}

// drop ends a subscription, and reports whether it was there.
func (c *client) drop(r filler, why error) bool {
	r.stop(why)
	r.stopped()
	c.mu.Lock()
	defer c.mu.Unlock()
	name := r.pool().Spec().Name
	if c.fillers[name] != r {
		return false
	}
	delete(c.fillers, name)
	c.noteListening()
	return true
}

func (c *client) Unsubscribe(ctx context.Context, inbox *events.Inbox) error {
	c.mu.Lock()
	r, refusal := c.fillers[inbox.Spec().Name], c.refusal
	c.mu.Unlock()
	if r == nil || r.pool() != inbox || refusal != nil {
		return nil
	}
	r.stop(events.ErrClosed)
	return c.await(ctx, job{do: func() error {
		if !c.forget(r, events.ErrClosed) {
			return nil
		}
		return c.save()
	}})
}

// forget is drop for a subscription that was in use. The component may leave with it.
func (c *client) forget(f filler, why error) bool {
	dropped := c.drop(f, why)
	if dropped {
		c.member = c.IdleTime > 0 || len(c.fillers)+len(c.dormant) > 0
	}
	return dropped
}

func (c *client) DeleteQueue(ctx context.Context, name string) error {
	return c.await(ctx, job{do: func() error {
		q, found := &queue{store: c.store, name: name}, false
		if err := c.store.retry(c.ctx, func(ctx context.Context) error { return q.delete(ctx, &found) }); err != nil {
			return withCode("deleting the queue", err)
		} else if !found {
			return events.NoQueue(name)
		}
		for _, f := range c.allFillers() {
			if queue := f.pool().Spec().Queue; queue != nil && queue.Name == name {
				c.forget(f, queue.Deleted())
			}
		}
		return nil
	}})
}
