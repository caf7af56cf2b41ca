package natsjs

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var errNoQueues = rpc.Errorf(rpc.Unimplemented, "this back end has no work queues")

func (c *client) DeleteQueue(context.Context, string) error { return errNoQueues }

func (c *client) Subscribe(ctx context.Context, spec events.Spec) (*events.Inbox, error) {
	if spec.Queue != nil {
		return nil, errNoQueues
	}
	var r *reader
	var undo func() error
	err := c.await(ctx, job{do: func() (err error) {
		if err = ctx.Err(); err == nil {
			r, undo, err = c.subscribe(spec)
		}
		return err
	}})
	if err == nil {
		return r.inbox, nil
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

// subscribe starts a subscription, or continues a dormant one. It returns an undo
// if it has changed anything, which it may have along with an error.
func (c *client) subscribe(spec events.Spec) (r *reader, undo func() error, err error) {
	earlier, continued := c.dormant[spec.Name]
	switch {
	case !c.member && c.Join == pubsub.JoinByPublishing:
		return nil, nil, events.ErrPublishFirst
	case c.readers[spec.Name] != nil:
		return nil, nil, spec.NameTaken()
	case continued && earlier.Type != spec.Type:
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
	r = newReader(c, spec, place)
	r.inbox.Continued = continued
	c.mu.Lock()
	c.readers[spec.Name] = r
	refusal := c.refusal
	c.mu.Unlock()
	if refusal != nil {
		r.stop(refusal)
	}
	delete(c.dormant, spec.Name)
	c.member = true
	c.touch()
	undo = func() error {
		if !c.drop(r, events.ErrClosed) {
			return nil
		}
		if continued {
			c.dormant[spec.Name] = earlier
		} else if expired >= 0 {
			c.expired = append(c.expired, spec.Name)
		}
		c.member = wasMember || len(c.readers) > 0
		return c.save()
	}
	if err := r.audit(); refusesFeed(err) {
		return r, undo, withCode("subscribing", err)
	}
	go r.run()
	return r, undo, c.save()
}

// drop ends a subscription, and reports whether it was there.
func (c *client) drop(r *reader, why error) bool {
	r.stop(why)
	c.mu.Lock()
	defer c.mu.Unlock()
	name := r.inbox.Spec().Name
	if c.readers[name] != r {
		return false
	}
	delete(c.readers, name)
	c.noteListening()
	return true
}

func (c *client) Unsubscribe(ctx context.Context, inbox *events.Inbox) error {
	c.mu.Lock()
	r, refusal := c.readers[inbox.Spec().Name], c.refusal
	c.mu.Unlock()
	if r == nil || r.inbox != inbox || refusal != nil {
		return nil
	}
	r.stop(events.ErrClosed)
	return c.await(ctx, job{do: func() error {
		if !c.drop(r, events.ErrClosed) {
			return nil
		}
		c.member = c.IdleTime > 0 || len(c.readers)+len(c.dormant) > 0
		return c.save()
	}})
}
