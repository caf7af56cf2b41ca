package actor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	minPause = 10 * time.Millisecond
	maxPause = 500 * time.Millisecond
	// inquiryTime is how long other nodes get to say where an actor is.
	inquiryTime = time.Second
)

var errNoRoute = errors.New("it has no known address, and no connection to this node")

// A route reaches one run of a node: at an address, or over a connection that the node has made.
// It belongs to one loop or goroutine.
type route struct {
	sys  *System
	node rpc.Member
	peer *rpc.Peer // the one that answered last
}

// connected returns a peer for each of the node's connections.
func (s *System) connected() (peers []*rpc.Peer) {
	for _, p := range (*engine.Node)(s.node).Connected() {
		peers = append(peers, (*rpc.Peer)(p))
	}
	return peers
}

func (s *System) isConnected(node rpc.Member) bool {
	return node.Incarnation != 0 && slices.ContainsFunc(s.connected(), func(p *rpc.Peer) bool { return p.Member().Incarnation == node.Incarnation })
}

// peers returns the ways to the node, best first.
func (r *route) peers() (peers []*rpc.Peer) {
	s := r.sys
	for _, p := range s.connected() {
		if p.Member().Incarnation == r.node.Incarnation {
			peers = append(peers, p)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, addr := range []string{s.places.addrOf(r.node.Incarnation), r.node.Addr} {
		if addr != "" && !slices.Contains(peers, s.node.Peer(addr)) {
			peers = append(peers, s.node.Peer(addr))
		}
	}
	return peers
}

// call repeats attempt until it succeeds, the node refuses it for good, or patience
// runs out. With an error, it reports whether an attempt may have had its effect.
func (r *route) call(ctx context.Context, attempt func(*rpc.Peer) error) (uncertain bool, err error) {
	try := func(peer *rpc.Peer) bool {
		if err = attempt(peer); err == nil {
			r.peer = peer
		} else if !rpc.NotExecuted(err) && !isAnswer(err) {
			uncertain = true
		}
		return err == nil
	}
	if r.peer != nil && try(r.peer) {
		return false, nil
	}
	start := time.Now()
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		var refusal error
		peers := r.peers()
		worthRetrying := len(peers) == 0
		for _, peer := range peers {
			if ctx.Err() != nil || errors.Is(err, protocol.ErrDraining) || errors.Is(err, protocol.ErrForgotten) {
				return uncertain, cmp.Or(err, ctx.Err())
			}
			if try(peer) {
				return false, nil
			}
			if isFinal(err) {
				refusal = cmp.Or(refusal, err)
			} else {
				worthRetrying = true
			}
		}
		if !worthRetrying || time.Since(start) >= r.sys.patience || loop.Sleep(ctx, pause) != nil {
			return uncertain, cmp.Or(refusal, err, errNoRoute)
		}
	}
}

// isAnswer reports that a handler has turned the call down without acting on it.
func isAnswer(err error) bool {
	return errors.Is(err, protocol.ErrOtherRun) || errors.Is(err, protocol.ErrForgotten) || errors.Is(err, protocol.ErrDraining)
}

// isFinal reports that repeating the call would not help.
func isFinal(err error) bool {
	switch rpc.CodeOf(err) {
	case rpc.Unavailable, rpc.Canceled, rpc.DeadlineExceeded:
		return isAnswer(err)
	default:
		return true
	}
}

// reachable returns node, with the address that it was dialled at if its own is empty or a wildcard.
func reachable(node rpc.Member, dialled string) rpc.Member {
	if host, _, _ := net.SplitHostPort(node.Addr); host == "" || net.ParseIP(host).IsUnspecified() {
		node.Addr = dialled
	}
	return node
}
