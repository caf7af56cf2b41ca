package durable

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A lease is one stay of a member. One that has been evicted comes back under another ID.
type lease struct {
	id      string
	created bool
	// deadline is a while before any other member can evict it.
	deadline atomic.Pointer[time.Time]
	slots    slots
}

func (l *lease) key() string { return leases + l.id }

// guard holds until the member has been evicted.
func (l *lease) guard() stored.Guard { return stored.Guard{Key: l.key(), If: Present} }

// left may be called from any goroutine.
func (l *lease) left() time.Duration {
	if deadline := l.deadline.Load(); deadline != nil {
		return time.Until(*deadline)
	}
	return 0
}

// renew reports whether the lease still exists.
func (l *lease) renew(ctx context.Context, store *batcher, content stored.Lease) (exists bool, _ error) {
	change := Change{Key: l.key(), If: Always, Action: Put, Value: marshal(stored.LeaseCodec(), content)}
	if l.created {
		change.If = Present
	}
	// The others count from when they see the new version, which is later. The fifth is for clocks that drift.
	deadline := time.Now().Add(content.Length - content.Length/5)
	outcome, err := store.commitAlone(ctx, change)
	if err == nil && len(outcome.Unmet) == 0 {
		l.created = true
		l.deadline.Store(&deadline)
	}
	return len(outcome.Unmet) == 0, err
}

// dialSelf fails if the node listens and cannot reach itself, as it must to call its own keys.
func dialSelf(ctx context.Context, node *rpc.Node) (err error) {
	if !node.Ready() {
		return nil
	}
	self := node.Peer(node.Addr())
	for range 2 { // a pause of the process can use up one attempt
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err = self.Connect(attempt)
		if cancel(); err == nil {
			return nil
		}
	}
	return fmt.Errorf("durable: a member must be able to dial itself at %s; check the node's rpc.Advertise and its credentials: %w", node.Addr(), err)
}

// reachableAddr returns the node's address, which is empty if it does not listen.
func reachableAddr(node *rpc.Node) (string, error) {
	addr := node.Addr()
	host, _, _ := net.SplitHostPort(addr)
	if ip, _ := netip.ParseAddr(host); addr != "" && (host == "" || ip.IsUnspecified()) {
		return "", fmt.Errorf("durable: other members cannot dial %s; listen at one address, or give the node rpc.Advertise", addr)
	}
	return addr, nil
}
