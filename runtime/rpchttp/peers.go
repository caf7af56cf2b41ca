package rpchttp

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/observe"
)

const (
	// keptGone is how many peers without a connection are remembered, at least.
	keptGone = 1000
	// alarmingFor is how long such a peer comes before the healthy ones.
	alarmingFor = time.Hour
)

type peerRow struct {
	observe.PeerState
	gone time.Time // when its connection ended or its dial failed, if that is known
}

// A peerKey is the same for a peer's next connection. That of a caller comes from another port.
type peerKey struct {
	addr, identity string
	incarnation    uint64
}

func (r peerRow) key() peerKey {
	if r.Dialled {
		return peerKey{addr: r.Addr}
	}
	return peerKey{identity: r.Identity, incarnation: r.Incarnation}
}

func (r peerRow) State() string {
	switch {
	case r.Phase == observe.Open:
		return "open"
	case r.Phase == observe.Connecting:
		return "connecting"
	case r.Phase == observe.Draining:
		return "draining"
	case r.gone.IsZero():
		return clip(r.Reason)
	}
	return r.Reason + " (" + short(time.Since(r.gone)) + " ago)"
}

// A concern orders peers, the greatest first.
type concern int

const (
	bygone concern = iota
	healthy
	changing
	hungUp
	lostCaller
	lostCallee // no number of callers displaces it
	leftHandlers
)

func (r peerRow) concern(now time.Time) concern {
	switch {
	case r.Phase == observe.Open:
		return healthy
	case r.Phase == observe.Connecting, r.Phase == observe.Draining:
		return changing
	case r.Running > 0:
		return leftHandlers
	case r.Phase == observe.Left, !r.gone.IsZero() && now.Sub(r.gone) > alarmingFor:
		return bygone
	case r.Phase == observe.HungUp:
		return hungUp
	case !r.Dialled:
		return lostCaller
	}
	return lostCallee
}

func (r peerRow) Alarming() bool { return r.concern(time.Now()) >= hungUp }

// sortPeers goes by concern, then puts the latest loss first, and then the longest queues.
func sortPeers(rows []peerRow) {
	now := time.Now()
	slices.SortStableFunc(rows, func(a, b peerRow) int {
		return cmp.Or(cmp.Compare(b.concern(now), a.concern(now)), b.gone.Compare(a.gone),
			cmp.Compare(b.Waiting+b.Queued, a.Waiting+a.Queued), cmp.Compare(b.Running+b.Sent, a.Running+a.Sent), cmp.Compare(b.UnsentBytes, a.UnsentBytes))
	})
}

// gonePeers remembers the peers that the node itself forgets.
type gonePeers struct {
	mu    sync.Mutex
	byKey map[peerKey]peerRow
}

func (g *gonePeers) add(p observe.PeerState) {
	p.Reason = clip(p.Reason)
	row := peerRow{p, time.Now()}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byKey == nil {
		g.byKey = map[peerKey]peerRow{}
	}
	row.Identity = cmp.Or(row.Identity, g.byKey[row.key()].Identity) // a failed dial learns none
	g.byKey[row.key()] = row
	if len(g.byKey) >= 2*keptGone {
		rows := slices.Collect(maps.Values(g.byKey))
		sortPeers(rows)
		for _, old := range rows[keptGone:] {
			delete(g.byKey, old.key())
		}
	}
}

// rows returns the node's present peers, and those that have gone and not come back.
func (g *gonePeers) rows(present []observe.PeerState) (rows []peerRow) {
	g.mu.Lock()
	gone := maps.Clone(g.byKey)
	g.mu.Unlock()
	for _, p := range present {
		row := peerRow{PeerState: p}
		past, known := gone[row.key()]
		// One that is dialled again is dead until that succeeds, which may take seconds.
		if known && (p.Phase == observe.Connecting && past.Phase != observe.Left || p.Phase == past.Phase && p.Addr == past.Addr) {
			row = past
			row.Queues = p.Queues
		}
		rows = append(rows, row)
	}
	for _, row := range rows {
		delete(gone, row.key())
	}
	rows = slices.AppendSeq(rows, maps.Values(gone))
	sortPeers(rows)
	return rows
}
