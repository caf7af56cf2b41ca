package pubsub

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A Topic is a name for events of type T. It belongs to no dispatcher, so it can
// be a package's variable.
type Topic[T any] struct {
	name, typeName string
	codec          wire.Codec[T]
	// These are the errors of publishing and of subscribing, if a name is bad.
	badTopic, badPattern error
}

// NewTopic returns the topic with that name, whose values codec encodes in at most 1 MiB.
//
// A name is words joined by dots, such as "orders.eu.paid", in up to 255 bytes
// without white space. For subscribing, the word "*" stands for any one word, and
// a last word ">" for one or more. A bad name fails each use, with InvalidArgument.
//
// Events carry the import path and name of their type, such as
// "example.com/shop.Order". To a subscription of another type they are a [Loss]
// that gives both names, unless it has [SkipOtherTypes].
func NewTopic[T any](name string, codec wire.Codec[T]) *Topic[T] {
	return newTopic(name, nameOf(reflect.TypeFor[T]()), codec)
}

func nameOf(t reflect.Type) string {
	for t.Kind() == reflect.Pointer && t.Name() == "" {
		t = t.Elem()
	}
	if t.PkgPath() == "" {
		return t.String()
	}
	return t.PkgPath() + "." + t.Name()
}

func newTopic[T any](name, typeName string, codec wire.Codec[T]) *Topic[T] {
	badType := events.CheckName("type's name", typeName)
	return &Topic[T]{
		name: name, typeName: typeName, codec: codec,
		badTopic:   cmp.Or(events.CheckTopic(name), badType),
		badPattern: cmp.Or(events.CheckPattern(name), badType),
	}
}

// WithTypeName returns the topic with another name for its type. Give a type that
// has been renamed or moved its old name, for older programs and for kept events.
func (t *Topic[T]) WithTypeName(name string) *Topic[T] { return newTopic(t.name, name, t.codec) }

// String returns the topic's name.
func (t *Topic[T]) String() string { return t.name }

// A PublishOption configures [Topic.Publish] and [Topic.Enqueue].
type PublishOption struct{ priority int }

// Priority sets an event's priority, for pools that are [ByPriority]. The default is 0.
func Priority(priority int) PublishOption { return PublishOption{priority} }

// Publish publishes value, and waits until the dispatcher has accepted it. Every
// subscription that it matches at that moment, the client's own too, will get
// the event or a [Loss].
//
// If ctx ends first, the event may still be published. The code Unavailable means that
// the dispatcher restarted before it answered, and may have published the event.
func (t *Topic[T]) Publish(ctx context.Context, c *Client, value T, options ...PublishOption) error {
	return t.publish(ctx, c, value, options, true)
}

// Enqueue is [Topic.Publish] without waiting for the dispatcher, so that events
// travel in batches. It waits only while the client's queue is full. A nil error means
// that the event is queued. [Client.Flush] and [Client.Close] report later failures.
func (t *Topic[T]) Enqueue(ctx context.Context, c *Client, value T, options ...PublishOption) error {
	return t.publish(ctx, c, value, options, false)
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func (t *Topic[T]) publish(ctx context.Context, c *Client, value T, options []PublishOption, wait bool) error {
	if err := cmp.Or(t.badTopic, ctx.Err()); err != nil {
		return err
	}
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	data, err := t.codec.Append((*buffer)[:0], value, wire.Options{MaxSize: events.MaxEvent})
	if err == nil && len(data) > events.MaxEvent {
		err = wire.ErrTooLarge
	}
	if err != nil {
		code := rpc.InvalidArgument
		if errors.Is(err, wire.ErrTooLarge) {
			code = rpc.ResourceExhausted
		}
		return rpc.Errorf(code, "encoding an event for %q: %w", t.name, err)
	}
	*buffer = data
	p := events.Publication{Topic: t.name, Type: t.typeName, Time: time.Now().UnixNano(), Data: data}
	for _, option := range options {
		p.Priority = option.priority
	}
	return c.backend().Publish(ctx, p, wait)
}
