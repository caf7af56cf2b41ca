package pubsub

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/embedded"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type box[T any] = opaque.Box[T]

// A Client is one component's connection to a dispatcher.
//
// It reconnects by itself, and meanwhile its calls wait. Across reconnects, an
// event is accepted once or not at all. If the dispatcher has restarted, the client
// subscribes again and each subscription reports a [Loss] of unknown size.
//
// When its node begins to shut down, it sends what is queued and its subscriptions
// fail with [ErrClosed]. It can publish until the node has closed.
type Client struct{ box[events.Backend] }

// Connect connects node to the dispatcher at addr, which may be node's own, as the
// component with that name. It fails if one attempt does.
//
// A name belongs to the identity (see [rpc.Peer.Identity]) that first used it, for
// as long as the dispatcher remembers the component. A new client of that identity
// takes over, and the old one ends with [ErrReplaced]. Any other identity gets
// PermissionDenied. With the name "", the component is anonymous and ends with its client.
// To divide events among several clients, use a [Queue].
func Connect(ctx context.Context, node *rpc.Node, addr, name string) (*Client, error) {
	return connect(ctx, node, protocol.NewDispatcherClient(node.Peer(addr)), addr, name)
}

func connect(ctx context.Context, node *rpc.Node, dispatcher protocol.Dispatcher, addr, name string) (*Client, error) {
	if err := events.CheckName("component's name", name); err != nil {
		return nil, err
	}
	backend, err := embedded.Connect(ctx, node, dispatcher, addr, name)
	if err != nil {
		return nil, err
	}
	return opaque.New[Client](backend), nil
}

func (c *Client) backend() events.Backend { return opaque.Open(&c.box) }

// Flush waits until the dispatcher has the client's events and acknowledgements
// so far, and then until the client's pools have what the dispatcher has for
// them: the events that there is room for, and the losses.
//
// Its error reports the events of [Topic.Enqueue] that have failed since the last Flush.
func (c *Client) Flush(ctx context.Context) error { return c.backend().Flush(ctx) }

// Close sends what is queued, reports failures as Flush does, and disconnects. It gives
// up when ctx ends. Unless events are queued, it does not wait for a dispatcher that
// cannot be reached. Its subscriptions fail with [ErrClosed] at once.
//
// The component leaves, unless it is named and has subscriptions under
// [UntilAcknowledged]. Those go on collecting events for its next client.
// The same holds for a client that is replaced.
func (c *Client) Close(ctx context.Context) error { return c.backend().Close(ctx) }
