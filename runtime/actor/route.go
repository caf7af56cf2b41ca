package actor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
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
	peer *rpc.Peer // that answered last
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
	known, _ := s.addrs.get(r.node.Incarnation)
	for _, addr := range []string{known, r.node.Addr} {
		if addr != "" && !slices.Contains(peers, s.node.Peer(addr)) {
			peers = append(peers, s.node.Peer(addr))
		}
	}
	return peers
}

// call repeats attempt until it succeeds, the node refuses it for good, or patience
// runs out. With an error, it reports whether an attempt may have had its effect.
func (r *route) call(ctx context.Context, attempt func(*rpc.Peer) error) (doubt bool, err error) {
	try := func(peer *rpc.Peer) bool {
		if err = attempt(peer); err == nil {
			r.peer = peer
		} else if !rpc.NotExecuted(err) && !isAnswer(err) {
			doubt = true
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
		hope := len(peers) == 0
		for _, peer := range peers {
			if ctx.Err() != nil || errors.Is(err, protocol.ErrDraining) || errors.Is(err, protocol.ErrForgotten) {
				return doubt, cmp.Or(err, ctx.Err())
			}
			if try(peer) {
				return false, nil
			}
			if isFinal(err) {
				refusal = cmp.Or(refusal, err)
			} else {
				hope = true
			}
		}
		if !hope || time.Since(start) >= r.sys.patience || loop.Sleep(ctx, pause) != nil {
			return doubt, cmp.Or(refusal, err, errNoRoute)
		}
	}
}

// isAnswer reports that a handler has turned the call down without acting on it.
func isAnswer(err error) bool {
	return errors.Is(err, protocol.ErrOtherRun) || errors.Is(err, protocol.ErrForgotten) || errors.Is(err, protocol.ErrDraining)
}

func isFinal(err error) bool {
	switch rpc.CodeOf(err) {
	case rpc.Unavailable, rpc.Canceled, rpc.DeadlineExceeded:
		return isAnswer(err)
	default:
		return true
	}
}

// whereabouts is what a node knows of an actor that has moved.
type whereabouts struct {
	protocol.Place
	name  string // that it had here
	ended bool
	// These belong to the sweeper.
	stale      staleness
	generation uint32
}

// placeOf needs the system's lock.
func (s *System) placeOf(id ID) protocol.Place {
	if w, ok := s.places[id.key()]; ok {
		return w.Place
	}
	return protocol.Place{Node: id.Home}
}

// placeAfter returns this node as the next place of an actor. The time in the stamp
// puts an actor that is restored from an old image ahead of what it has done since.
func (s *System) placeAfter(last protocol.Place) protocol.Place {
	return protocol.Place{Node: s.node.Self(), Stamp: max(last.Stamp+1, uint64(time.Now().UnixNano()))}
}

// relocate takes note of where an actor is, if that is news. It needs the system's lock.
func (s *System) relocate(k key, at protocol.Place) {
	w := s.places[k]
	// Of actors that are here, or said to be, this node knows best.
	if at.Stamp <= w.Stamp || s.cells[k] != nil || at.Node.Incarnation == s.incarnation {
		return
	}
	s.places[k] = whereabouts{Place: at, name: w.name}
	s.sweeper.notePlace()
	s.follow(k)
}

// follow sends an actor's outbox and watches to its new place.
func (s *System) follow(k key) {
	if o := s.outboxes[k]; o != nil {
		o.wake()
	}
	for _, w := range s.watchesOf(k) {
		w.owner.tell(w.target, protocol.Watch, w.tie)
	}
}

// heed acts on a node's notice. It needs the system's lock.
func (s *System) heed(notice protocol.Notice, from uint64) {
	switch k := notice.Actor; notice.News {
	case protocol.Room:
		if o := s.outboxes[k]; o != nil {
			o.wake()
		}
	case protocol.Arrived:
		s.relocate(k, notice.Place)
	case protocol.Ended:
		if w, ok := s.places[k]; ok && w.Node.Incarnation == from {
			s.endElsewhere(k, notice.Reason)
		}
	case protocol.Severed:
		s.failWatches(from, lostError(protocol.ErrForgotten))
	}
}

// endElsewhere takes note of the end of an actor that has a place. It needs the system's lock.
func (s *System) endElsewhere(k key, reason protocol.Reason) {
	w := s.places[k]
	s.rememberEnd(k, reason)
	s.dropName(w.name, k)
	w.ended = true
	s.places[k] = w
	s.tidy(k)
}

// tidy forgets the place of an ended actor, once nothing here waits for an answer from there.
func (s *System) tidy(k key) {
	if s.places[k].ended && s.watches[k] == nil && s.outboxes[k] == nil {
		delete(s.places, k)
	}
}

// locate asks every connected node about another node, and about actors that were there.
func (s *System) locate(ctx context.Context, node uint64, actors []key) {
	ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), inquiryTime)
	defer cancel()
	group := s.node.Group()
	group.Add(s.connected()...)
	for reply := range protocol.NewPostBroadcast(group).Locate(ctx, node, actors).Seq(ctx) {
		s.mu.Lock()
		if _, known := s.addrs.get(node); !known {
			s.learnAddr(node, reply.Value.Addr)
		}
		for _, notice := range reply.Value.Found {
			s.relocate(notice.Actor, notice.Place)
		}
		s.mu.Unlock()
	}
}

// learnAddr needs the system's lock.
func (s *System) learnAddr(node uint64, addr string) {
	if addr != "" && node != 0 {
		s.addrs.put(node, addr)
	}
}

// reachable returns node, with the address that it was dialled at if its own says too little.
func reachable(node rpc.Member, dialled string) rpc.Member {
	if host, _, _ := net.SplitHostPort(node.Addr); host == "" || net.ParseIP(host).IsUnspecified() {
		node.Addr = dialled
	}
	return node
}
