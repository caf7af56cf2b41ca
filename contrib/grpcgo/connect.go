package grpcgo

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	rpcstatus "github.com/rpcgen/rpcgen/internal/status"
)

// A group's members change and fail one by one, with no event to wait for, so connect looks again at these intervals.
const minPause, maxPause = 200 * time.Microsecond, 20 * time.Millisecond

var errNoMembers = status.Error(codes.Unavailable, "the group has no members")

func (c *Conn) isConnected() bool {
	if p := c.route.Peer(); p != nil {
		return p.Connected() || p.Ended().Ready()
	}
	return slices.ContainsFunc(c.route.Members(), (*engine.Peer).Connected)
}

// connect waits until the target has a connection, which it returns unless the target
// is a group. Without waitForReady, it fails once each member has failed a dial.
func (c *Conn) connect(ctx context.Context, waitForReady bool) (*engine.Link, error) {
	n := c.route.Node()
	if c.route.Peer() == nil && c.isConnected() {
		return nil, nil
	}
	epoch, timeout := n.Epoch(), c.route.Timeout
	for pause := minPause; ; pause = min(pause+pause/4, maxPause) {
		link, dialErr := c.reach(epoch)
		switch {
		case link != nil && c.route.Peer() == nil, link == nil && n.Closed():
			return nil, nil // the call itself finds its member, or fails
		case link != nil:
			return link, nil
		case c.calls.closed.Load():
			return nil, errClosing
		case dialErr != nil && !waitForReady:
			return nil, dialErr
		case timeout != 0: // that of rpc.With, which the first wait starts
			limited, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			ctx, timeout = limited, 0
		}
		if err := sched.Sleep(ctx, pause); err != nil {
			if dialErr != nil {
				return nil, status.Errorf(codes.Code(rpcstatus.CodeOf(err)), "%v: %s", err, status.Convert(dialErr).Message())
			}
			return nil, toStatus(err)
		}
	}
}

// reach returns some member's connection, or sets them all dialling. Its error says that each has failed since epoch.
func (c *Conn) reach(epoch uint64) (*engine.Link, error) {
	var last *rpcstatus.Error
	dialling := false
	for _, p := range c.route.Members() {
		link, failed := p.Link(epoch)
		if link != nil {
			return link, nil
		}
		last, dialling = failed, dialling || failed == nil
	}
	switch {
	case dialling:
		return nil, nil
	case last == nil:
		return nil, errNoMembers
	}
	return nil, toStatus(last)
}
