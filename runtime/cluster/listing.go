package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/dial"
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

// A listing is one address on the list, with a fiber that finds out which member is there.
type listing struct {
	addr     string
	stop     context.CancelFunc
	occupant *member
	problem  error // why there is no occupant
}

// setList makes the listings match addrs, which are sorted.
func (a *App) setList(addrs []string) {
	kept := map[string]*listing{}
	for _, l := range a.listings {
		if _, listed := slices.BinarySearch(addrs, l.addr); listed {
			kept[l.addr] = l
		} else {
			l.stop()
		}
	}
	a.listings = make([]*listing, len(addrs))
	for i, addr := range addrs {
		if a.listings[i] = kept[addr]; a.listings[i] == nil {
			ctx, stop := context.WithCancel(a.feed.ctx)
			l := &listing{addr: addr, stop: stop, problem: errors.New("no answer yet")}
			a.listings[i] = l
			sched.Spawn(func() { a.watchListing(ctx, l) })
		}
	}
	a.publish()
	a.changed.Broadcast()
}

// watchListing finds the member at an address, keeps it until it leaves, and starts again.
func (a *App) watchListing(ctx context.Context, l *listing) {
	for {
		card, found := a.probe(ctx, l)
		if !found {
			return
		}
		l.problem = a.keepMember(ctx, l, card)
		if a.strangers.backOff(ctx, 0) != nil {
			return
		}
	}
}

// probe greets whoever is at the address until a member answers, or ctx ends.
func (a *App) probe(ctx context.Context, l *listing) (_ protocol.Card, found bool) {
	addr, users := probeAddr(l.addr), a.host.probes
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
		if l.problem = err; rpc.CodeOf(err) == rpc.Unimplemented {
			l.problem = errNotJoined(a.name)
		}
		if a.strangers.backOff(ctx, failures) != nil {
			return card, false
		}
	}
}

// probeAddr spells addr differently, so that the probe gets a peer of its own, whose connection
// it can close. A leading zero does not change an incarnation, and "#0" matches any.
func probeAddr(addr string) string {
	unpinned := unpin(addr)
	return unpinned + "#0" + strings.TrimPrefix(addr[len(unpinned):], "#")
}

// keepMember makes the process that sent card the occupant for as long as it is a member, and returns why that ended.
func (a *App) keepMember(ctx context.Context, l *listing, card protocol.Card) error {
	m := rpc.Member{Addr: unpin(l.addr), Incarnation: card.Incarnation}
	self := card.Incarnation == a.card.Incarnation
	if self {
		if a.card.Name == "" {
			a.card.Name = m.Addr
		}
		m, card = a.Self(), a.card
	}
	peer := a.host.node.Peer(m.String())
	l.occupant = &member{Member: m, card: card, peer: peer}
	defer func() {
		l.occupant = nil
		a.republish.request()
	}()
	if self {
		a.publish() // at once, because Join can return now
		return awaitEnd(ctx)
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

// unpin removes the incarnation from an address.
func unpin(addr string) string {
	a, _ := dial.ParseAddress(addr) // a dial reports what is wrong with it
	return a.AnyRun
}

// describeMembers says who is a member and who is missing.
func (a *App) describeMembers() error {
	var present, missing []string
	for _, m := range a.view.Load().members {
		present = append(present, m.Addr)
	}
	listed := map[string]bool{}
	for _, l := range a.listings {
		listed[unpin(l.addr)] = true
		if l.occupant == nil {
			missing = append(missing, fmt.Sprintf("%s (%s)", l.addr, strings.ReplaceAll(l.problem.Error(), probeAddr(l.addr), l.addr)))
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
