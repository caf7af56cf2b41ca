package cluster

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A view may be one-sided for 45 s, which outlasts the 30 s for which a cluster's DNS
// often caches a list. The time is counted in checks, so a pause of this process does not use it up.
const (
	oneSidedInterval = 5 * time.Second
	oneSidedChecks   = 9
)

// The watchers are the processes that count this one as a member. Each of them keeps a
// call to AwaitLeave open here, so finding them takes no message.
type watchers struct {
	calls map[uint64]int // the open ones, by the caller's incarnation
	// absences counts the checks in a row that each member of the view has been missing from.
	absences map[uint64]int
	doubt    cond // broadcast when the view may have a member that is missing
}

func (w *watchers) enter(incarnation uint64) {
	w.calls[incarnation]++
	delete(w.absences, incarnation)
}

func (w *watchers) exit(incarnation uint64) {
	if w.calls[incarnation]--; w.calls[incarnation] == 0 {
		delete(w.calls, incarnation)
		w.doubt.Broadcast()
	}
}

// check returns the addresses of the members whose absence has just become too long.
func (w *watchers) check(v *view, self uint64) (overdue []string) {
	absences := map[uint64]int{}
	for _, m := range v.members {
		if m.Incarnation == self || w.calls[m.Incarnation] > 0 {
			continue
		}
		if absences[m.Incarnation] = w.absences[m.Incarnation] + 1; absences[m.Incarnation] == oneSidedChecks {
			overdue = append(overdue, m.Addr)
		}
	}
	w.absences = absences
	return overdue
}

// warnIfOneSided logs the members that go on leaving this process out of their views, until ctx ends.
func (a *App) warnIfOneSided(ctx context.Context) {
	for loop.Sleep(ctx, oneSidedInterval) == nil && !a.leaving {
		if overdue := a.watchers.check(a.view.Load(), a.card.Incarnation); overdue != nil {
			a.host.node.Logger().Warn("rpcgen: this process sees members that do not see it, so keys can have two owners",
				"application", a.name, "address", a.card.Name, "members", enumerate(overdue),
				"remedy", "put this process on their lists, at an address that they can reach")
		}
		if len(a.watchers.absences) == 0 && a.watchers.doubt.Wait(ctx) != nil {
			return
		}
	}
}
