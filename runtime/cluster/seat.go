package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/cluster/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// reconnectGrace is how long a member stays one after its connection is lost.
	reconnectGrace = 2 * time.Second
	// maxNamed bounds the addresses in one error.
	maxNamed = 10
)

// A seat is a listed address, with a fiber that finds out who is there.
type seat struct {
	addr     string
	stop     context.CancelFunc
	occupant *member
	problem  error // why there is no occupant
}

// list makes the seats match addrs, which are sorted.
func (a *App) list(addrs []string) {
	kept := map[string]*seat{}
	for _, s := range a.seats {
		if _, listed := slices.BinarySearch(addrs, s.addr); listed {
			kept[s.addr] = s
		} else {
			s.stop()
		}
	}
	a.seats = make([]*seat, len(addrs))
	for i, addr := range addrs {
		if a.seats[i] = kept[addr]; a.seats[i] == nil {
			ctx, stop := context.WithCancel(a.feed.ctx)
			s := &seat{addr: addr, stop: stop, problem: errors.New("no answer yet")}
			a.seats[i] = s
			sched.Spawn(func() { a.attend(ctx, s) })
		}
	}
	a.publish()
	a.changed.raise()
}

func (a *App) attend(ctx context.Context, s *seat) {
	for {
		card, found := a.scout(ctx, s)
		if !found {
			return
		}
		s.problem = a.accompany(ctx, s, card)
		if a.strangers.backOff(ctx, 0) != nil {
			return
		}
	}
}

// scout greets whoever is at the seat until a member answers, or ctx ends.
func (a *App) scout(ctx context.Context, s *seat) (_ protocol.Card, found bool) {
	addr, users := scoutAddr(s.addr), a.host.scouts
	peer := a.host.node.Peer(addr)
	users[addr]++
	defer func() {
		if users[addr]--; users[addr] == 0 {
			delete(users, addr)
			peer.Disconnect() // or it would be kept alive for ever, beside the member's own connection
		}
	}()
	whoever := protocol.NewMembershipClient(peer)
	for failures := 0; ; failures++ {
		card, now, err := whoever.Greet(ctx, a.name)
		if err == nil {
			a.clock.Observe(now)
			return card, ctx.Err() == nil
		}
		if s.problem = err; rpc.CodeOf(err) == rpc.Unimplemented {
			s.problem = errNotJoined(a.name)
		}
		if a.strangers.backOff(ctx, failures) != nil {
			return card, false
		}
	}
}

// scoutAddr names a peer that is not the application's, so that its connection can be closed.
// Zeros before an incarnation make another name for it, and zero alone stands for any.
func scoutAddr(addr string) string {
	identity, rest := cutIdentity(addr)
	hostPort, incarnation, _ := strings.Cut(rest, "#")
	return identity + hostPort + "#0" + incarnation
}

// accompany has card's holder in the seat for as long as it is a member, and returns why it no longer is.
func (a *App) accompany(ctx context.Context, s *seat, card protocol.Card) error {
	m := rpc.Member{Addr: unpin(s.addr), Incarnation: card.Incarnation}
	self := card.Incarnation == a.card.Incarnation
	if self {
		if a.card.Name == "" {
			a.card.Name = m.Addr
		}
		m, card = a.Self(), a.card
	}
	peer := a.host.node.Peer(m.String())
	s.occupant = &member{Member: m, card: card, peer: peer}
	defer func() {
		s.occupant = nil
		a.republish.request()
	}()
	if self {
		a.publish() // at once, because Join can return now
		return new(signal).wait(ctx)
	}
	a.republish.request()

	occupant := protocol.NewMembershipClient(peer)
	prompt := protocol.NewMembershipClient(rpc.With(peer, rpc.Timeout(reconnectGrace)))
	for occupant.AwaitLeave(ctx, a.name, card.Joins) != nil {
		if _, _, err := prompt.Greet(ctx, a.name); err != nil {
			return err
		}
	}
	return errors.New("it has left")
}

func unpin(addr string) string {
	identity, rest := cutIdentity(addr)
	hostPort, _, _ := strings.Cut(rest, "#")
	return identity + hostPort
}

// census says who is a member and who is missing.
func (a *App) census() error {
	var present, missing []string
	for _, m := range a.view.Load().members {
		present = append(present, m.Addr)
	}
	listed := map[string]bool{}
	for _, s := range a.seats {
		listed[unpin(s.addr)] = true
		if s.occupant == nil {
			missing = append(missing, fmt.Sprintf("%s (%s)", s.addr, strings.ReplaceAll(s.problem.Error(), scoutAddr(s.addr), s.addr)))
		}
	}
	for _, addr := range a.lost {
		if !listed[addr] {
			missing = append(missing, addr+" (no longer on the list)")
		}
	}
	if missing == nil {
		return fmt.Errorf("the list has only %d: %s", len(present), enumerate(present))
	}
	return fmt.Errorf("%d present, and missing: %s", len(present), enumerate(missing))
}

func enumerate(items []string) string {
	if more := len(items) - maxNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], ", "), more)
	}
	return strings.Join(items, ", ")
}
