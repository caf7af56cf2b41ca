package cluster

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A view may be one-sided for 45 s, which outlasts the 30 s for which a cluster's DNS
// often caches a list. Counting checks keeps a pause of this process from using up the time.
const (
	oneSidedInterval = 5 * time.Second
	oneSidedChecks   = 9
)

// An audience is the processes that count this one as a member. Each of them keeps a
// call to AwaitLeave open here, so finding them takes no message.
type audience struct {
	calls map[uint64]int // the open ones, by the caller's incarnation
	// absences counts the checks in a row that each member of the view has been missing from.
	absences map[uint64]int
	doubt    signal // raised when the view may have a member that is missing
}

func (u *audience) enter(incarnation uint64) {
	u.calls[incarnation]++
	delete(u.absences, incarnation)
}

func (u *audience) exit(incarnation uint64) {
	if u.calls[incarnation]--; u.calls[incarnation] == 0 {
		delete(u.calls, incarnation)
		u.doubt.raise()
	}
}

// check returns the addresses of the members whose absence has just become too long.
func (u *audience) check(v *view, self uint64) (overdue []string) {
	absences := map[uint64]int{}
	for _, m := range v.members {
		if m.Incarnation == self || u.calls[m.Incarnation] > 0 {
			continue
		}
		if absences[m.Incarnation] = u.absences[m.Incarnation] + 1; absences[m.Incarnation] == oneSidedChecks {
			overdue = append(overdue, m.Addr)
		}
	}
	u.absences = absences
	return overdue
}

// warnIfOneSided logs the members that go on leaving this process out of their views, until ctx ends.
func (a *App) warnIfOneSided(ctx context.Context) {
	for loop.Sleep(ctx, oneSidedInterval) == nil && !a.leaving {
		if overdue := a.audience.check(a.view.Load(), a.card.Incarnation); overdue != nil {
			a.host.node.Logger().Warn("rpcgen: this process sees members that do not see it, so keys can have two owners",
				"application", a.name, "address", a.card.Name, "members", enumerate(overdue),
				"remedy", "put this process on their lists, at an address that they can reach")
		}
		if len(a.audience.absences) == 0 && a.audience.doubt.wait(ctx) != nil {
			return
		}
	}
}
