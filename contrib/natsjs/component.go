package natsjs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// resignTimeout is how long a new client lets the old one store its acknowledgements.
	resignTimeout = 2 * time.Second
	// recordSpans is how many spans a record's subscriptions share at most.
	recordSpans = 1 << 15
	// spanBytes is twice what a span takes, which leaves half of a record for the rest.
	spanBytes = 32
)

// A membership is a component's state. A named one has a record too, which is written
// only if it is unchanged since it was read: that shuts out a replaced client.
type membership struct {
	member bool
	// dormant are the subscriptions of earlier clients that this one has not continued.
	dormant map[string]stored.Subscription
	// expired names those that have ended while they were dormant.
	expired []string
	// The record's sequence number, and the identity of its stream.
	revision uint64
	stream   string
}

// A record is a component as the server has it. Its revision is zero if there is none.
type record struct {
	stored.Component
	revision uint64
	stream   string
	last     uint64        // of the stream
	age      time.Duration // by the server's clock
}

func (c *client) load(ctx context.Context) (record, error) {
	info, err := c.store.components.Info(ctx)
	if err != nil {
		return record{}, err
	}
	r := record{stream: identityOf(info), last: info.State.LastSeq}
	m, err := c.store.components.GetLastMsgForSubject(ctx, c.store.componentSubject(c.name))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return r, nil
	} else if err != nil {
		return r, err
	}
	r.revision, r.age = m.Sequence, max(info.TimeStamp.Sub(m.Time), 0)
	if r.Component, err = stored.ComponentCodec().Unmarshal(m.Data); err != nil || slices.ContainsFunc(r.Subscriptions, malformed) {
		return r, rpc.Errorf(rpc.DataLoss, "the record of component %q, on the subject %s, is damaged", c.name, m.Subject)
	}
	return r, nil
}

// write makes one attempt to replace the record.
func (c *client) write(ctx context.Context, component stored.Component) error {
	data, err := stored.ComponentCodec().Marshal(component)
	if err != nil {
		return err
	}
	ack, err := c.store.js.Publish(ctx, c.store.componentSubject(c.name), data,
		jetstream.WithExpectLastSequencePerSubject(c.revision), jetstream.WithRetryAttempts(0))
	if err == nil {
		c.revision = ack.Sequence
	}
	return err
}

func isConflict(err error) bool {
	return answered(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

// claim takes over the component's name, and what its earlier clients have left.
func (c *client) claim(ctx context.Context) error {
	if c.name == "" {
		return nil
	}
	err := c.store.listen(c.store.resignSubject(c.id), func(request *nats.Msg) {
		// The new client goes on without an answer too.
		_ = c.submit(job{do: func() error {
			return errors.Join(c.release(events.ErrReplaced), request.Respond(nil))
		}})
	})
	if err != nil {
		return err
	}
	for asked := ""; ; {
		r, err := c.load(ctx)
		if err != nil {
			return err
		}
		if r.revision != 0 && !r.Released && r.Owner != asked {
			asked = r.Owner
			c.store.feeds.predecessor = r.Owner
			wait, cancel := context.WithTimeout(ctx, resignTimeout)
			_, _ = c.store.conn.RequestWithContext(wait, c.store.resignSubject(asked), nil) // It may be dead.
			cancel()
			continue
		}
		if err := c.adopt(ctx, r); err != nil {
			return err
		}
		if err := c.write(ctx, c.component()); !isConflict(err) {
			return err
		}
	}
}

func (c *client) adopt(ctx context.Context, r record) error {
	c.membership = membership{revision: r.revision, stream: r.stream, expired: r.Expired}
	idle := r.Idle + r.age
	if len(r.Subscriptions) == 0 || c.IdleTime > 0 && idle >= c.IdleTime {
		for _, s := range r.Subscriptions {
			c.expired = append(c.expired, s.Name)
		}
		return nil
	}
	info, err := c.store.events.Info(ctx)
	if err != nil {
		return err
	}
	c.presence.resume(idle)
	c.member, c.dormant = true, map[string]stored.Subscription{}
	for _, s := range r.Subscriptions {
		if !r.Released {
			// The owner may have read on since it wrote the record.
			s.Offered = info.State.LastSeq
		}
		c.dormant[s.Name] = s
	}
	return nil
}

// component returns what the record should be now.
func (c *client) component() stored.Component {
	component := stored.Component{Owner: c.id, Idle: c.presence.recorded(), Expired: c.expired}
	if !c.kept() {
		return component
	}
	component.Subscriptions = slices.Collect(maps.Values(c.dormant))
	for _, f := range c.fillers {
		if r, ok := f.(*reader); ok {
			component.Subscriptions = append(component.Subscriptions, r.place())
		}
	}
	shareSpans(component.Subscriptions, min(recordSpans, c.store.largestRecord()/spanBytes))
	return component
}

func (c *client) save() error {
	if c.name == "" {
		return nil
	}
	return c.saveAs(c.component)
}

// saveAs writes the record, or ends the client if another has taken it.
func (c *client) saveAs(component func() stored.Component) error {
	err := c.store.retry(c.ctx, func(ctx context.Context) error {
		for {
			if err := c.write(ctx, component()); !isConflict(err) {
				return err
			}
			r, err := c.load(ctx)
			if err != nil {
				return err
			}
			// It is still this client's if an answer was lost, or the server has lost the record.
			if r.Owner != c.id && !c.lostBy(r) {
				c.end(events.ErrReplaced)
				return events.ErrReplaced
			}
			c.revision, c.stream = r.revision, r.stream
		}
	})
	return withCode("storing the component's subscriptions", err)
}

// lostBy reports whether the server, which has r, has lost the client's last write.
func (c *client) lostBy(r record) bool {
	if r.stream != c.stream {
		return r.revision == 0
	}
	return max(r.last, r.revision) < c.revision
}

// release ends the client, and leaves the next one what it needs.
func (c *client) release(why error) error {
	defer c.end(why)
	c.refuse(why)
	for _, f := range c.allFillers() {
		f.stopped()
	}
	if c.name == "" {
		return nil
	}
	last := c.component()
	last.Released, last.Idle = true, max(last.Idle, 0)
	if err := c.saveAs(func() stored.Component { return last }); err != nil || len(last.Subscriptions)+len(last.Expired) > 0 {
		return err
	}
	// The record has no subscriptions left, so it does no harm if it cannot be removed.
	_ = c.store.try(c.ctx, func(ctx context.Context) error {
		return c.store.components.Purge(ctx, jetstream.WithPurgeSubject(c.store.componentSubject(c.name)), jetstream.WithPurgeSequence(c.revision+1))
	})
	return nil
}

func (c *client) leaveIfIdle() {
	if !c.member || !c.presence.lapsed() {
		return
	}
	for _, f := range c.allFillers() {
		c.drop(f, events.ErrLeft)
	}
	c.expired = slices.AppendSeq(c.expired, maps.Keys(c.dormant))
	c.member, c.dormant = false, nil
	c.unsaved.raise()
}

// endPoolsIfIdle does not wait for leaveIfIdle, which an outage holds up behind other jobs.
func (c *client) endPoolsIfIdle() {
	if c.presence.lapsed() {
		for _, f := range c.allFillers() {
			f.stop(events.ErrLeft)
		}
	}
}

// touch notes that the component is not idle.
func (c *client) touch() {
	if c.IdleTime > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.presence.resume(0)
		c.noteListening()
		c.unsaved.raise()
	}
}

// noteListening follows each change of the subscriptions or the connection, under c.mu.
func (c *client) noteListening() { c.presence.listen(len(c.fillers) > 0 && !c.offline) }
