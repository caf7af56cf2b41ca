package sim

import (
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/stacks"
)

// A freeze says during which operations on its disk a whole process stands still.
//
// Ideally it never does. But a bubble never settles while a goroutine waits for a
// sync.Mutex, so if one is held across the disk, the run hangs as soon as another thread
// wants it. The session then starts again with the next freeze, which keeps that thread away.
type freeze uint8

const (
	freezeNever freeze = iota
	// freezeWrites suits a store that writes under its mutex, and syncs outside it.
	freezeWrites
	freezeAlways
)

func (f freeze) covers(durable bool) bool { return f == freezeAlways || f == freezeWrites && !durable }

// freezeSuffixes end the name of a run in a replay command.
var freezeSuffixes = [...]string{freezeWrites: "+frozen-writes", freezeAlways: "+frozen"}

func cutFreeze(token string) (string, freeze) {
	for f := freezeAlways; f > freezeNever; f-- {
		if rest, ok := strings.CutSuffix(token, freezeSuffixes[f]); ok {
			return rest, f
		}
	}
	return token, freezeNever
}

const stuckOnMutex = "a goroutine waits for a sync.Mutex that may be held across an operation on the disk"

// freezingIfStuck calls attempt, which fills in the report, until no mutex cuts it short.
// All the runs of a report have the same freeze, so it does not depend on their order.
func (s *session) freezingIfStuck(attempt func()) {
	s.t.Helper()
	for attempt(); s.report.Failure != nil && s.report.Failure.Message == stuckOnMutex; attempt() {
		s.freeze, s.report = s.freeze+1, Report{}
	}
	if s.freeze > freezeNever {
		during := "write"
		if s.freeze == freezeAlways {
			during = "write and sync"
		}
		s.t.Logf("sim: a sync.Mutex seems to be held across the disk, so nodes stand still during each %s; "+
			"to test what may happen meanwhile, use go tool rpcgen test", during)
	}
}

// mutexLookPeriod is in real time.
const mutexLookPeriod = 10 * time.Millisecond

// A mutexWatch notices from outside a bubble that its run needs a stronger freeze.
type mutexWatch struct {
	*time.Ticker
	progress int64
	quiet    int  // looks since that changed
	suspect  bool // the last reading of the stacks showed it stuck
}

func newMutexWatch() *mutexWatch { return &mutexWatch{Ticker: time.NewTicker(mutexLookPeriod)} }

// stuck is called at each tick. The world may be nil, and goroutine is any of its bubble's.
func (m *mutexWatch) stuck(w *World, goroutine int64) bool {
	if w == nil || HasOverlay() || w.plan.freeze == freezeAlways || !w.agenda.diskWaits.overlapped.Load() {
		return false
	}
	if progress := w.scheduler.steps.Load() + w.scheduler.progress.Load(); progress != m.progress {
		m.progress, m.quiet, m.suspect = progress, 0, false
		return false
	}
	// Reading the stacks stops the world, so a slow step has it done less and less often.
	if m.quiet++; !m.suspect && m.quiet&(m.quiet-1) != 0 {
		return false
	}
	// Once is not enough: something outside the bubble may hold the mutex for a moment.
	before := m.suspect
	now := onlyMutexesHoldUp(goroutine)
	// After a rescue it looks afresh.
	if m.suspect = now && !before; now {
		m.quiet = 0
	}
	return before && now
}

// onlyMutexesHoldUp reports whether the bubble that goroutine is in would settle, but for waits for mutexes.
func onlyMutexesHoldUp(goroutine int64) (some bool) {
	dump := stacks.All()
	bubble := bubbleOf(dump[goroutine])
	for _, stack := range dump {
		header, _, _ := strings.Cut(stack, "\n")
		if bubbleOf(stack) != bubble || strings.Contains(header, "durable") || stateOf(stack) == "coroutine" {
			continue
		}
		if state := stateOf(stack); !strings.HasPrefix(state, "sync.Mutex") && !strings.HasPrefix(state, "sync.RWMutex") {
			return false
		}
		some = true
	}
	return some
}
