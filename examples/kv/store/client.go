package store

import (
	"context"
	"errors"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// ErrNotFound is what Get returns for a key that was never put.
var ErrNotFound = errors.New("no such key")

// A Client reads and writes through majorities. Any number of fibers and
// goroutines may use it at once.
type Client struct {
	replicas *ReplicaBroadcast
	majority int
}

// NewClient returns a client of these replicas, whose number must not change.
func NewClient(replicas *rpc.Group) *Client {
	return &Client{replicas: NewReplicaBroadcast(replicas), majority: replicas.Len()/2 + 1}
}

// Put sets key's value. After an error, it may still take effect.
func (c *Client) Put(ctx context.Context, key, value string) error {
	newest, _, err := c.read(ctx, key)
	if err != nil {
		return err
	}
	return c.write(ctx, key, Item{Version: newest.Version + 1, Value: value})
}

// Get returns key's value.
func (c *Client) Get(ctx context.Context, key string) (string, error) {
	newest, unanimous, err := c.read(ctx, key)
	if err != nil {
		return "", err
	}
	if newest.Version == 0 {
		return "", ErrNotFound
	}
	if !unanimous {
		// Until a majority has the item, a later Get could return an older one.
		if err := c.write(ctx, key, newest); err != nil {
			return "", err
		}
	}
	return newest.Value, nil
}

// read returns the newest item in a majority. Any two majorities share a
// replica, so it is no older than the last write that succeeded.
func (c *Client) read(ctx context.Context, key string) (newest Item, unanimous bool, err error) {
	replies, err := c.replicas.Read(ctx, key).Quorum(ctx, c.majority)
	if err != nil {
		return Item{}, false, err
	}
	unanimous = true
	for _, reply := range replies {
		unanimous = unanimous && reply.Value == replies[0].Value
		if compare(reply.Value, newest) > 0 {
			newest = reply.Value
		}
	}
	return newest, unanimous, nil
}

func (c *Client) write(ctx context.Context, key string, item Item) error {
	_, err := c.replicas.Write(ctx, key, item).Quorum(ctx, c.majority)
	return err
}
