package sched

import (
	"slices"
	"time"
)

const (
	keptStalls  = 8
	probePeriod = 250 * time.Millisecond
	// lagWindow is how long, at least, the worst lag is remembered.
	lagWindow = time.Minute
)

// Vitals say how well a loop keeps up.
type Vitals struct {
	// Lag is how long a new task waits for its turn. It is sampled four times a second while
	// the loop has work, and WorstLag is the longest of the last one or two minutes.
	Lag, WorstLag time.Duration
	// Ready counts the turns ahead of that task.
	Ready int
	// Parked counts the fibers that have waited and not ended.
	Parked     int
	StallCount int
	// Stalls are the latest, newest first.
	Stalls []Stall
}

// A Stall is a time when one fiber held its loop.
type Stall struct {
	Began   time.Time
	Lasted  time.Duration
	Ongoing bool
	// Method is the one whose handler or callback the fiber is, or was started by.
	Method string
	Stack  string
}

// A pulse measures a loop's lag and records its stalls. It is guarded by its watchdog's mutex.
type pulse struct {
	Vitals
	probed  time.Time // when the last probe was posted
	probing bool      // it has not run yet
	worst   [2]time.Duration
	window  int64 // of worst[0]
}

// probe posts a task that measures its own wait.
func (w *watchdog) probe(l *Loop) {
	w.mu.Lock()
	posted, turns := time.Now(), w.turns.Load()
	wanted := !w.pulse.probing && w.armed.Load() && posted.Sub(w.pulse.probed) >= probePeriod
	if wanted {
		w.pulse.probed, w.pulse.probing = posted, true
	}
	w.mu.Unlock()
	if !wanted {
		return
	}
	l.Post(Func(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		p := &w.pulse
		p.Ready = int(w.turns.Load() - 1 - turns)
		p.Lag, p.probing = time.Since(posted), false
		p.remember(l, p.Lag)
	}))
}

func (p *pulse) remember(l *Loop, lag time.Duration) {
	switch window := int64(time.Since(l.born) / lagWindow); window - p.window {
	case 0:
	case 1:
		p.worst, p.window = [2]time.Duration{0, p.worst[0]}, window
	default:
		p.worst, p.window = [2]time.Duration{}, window
	}
	p.worst[0] = max(p.worst[0], lag)
}

// tick follows each check. Held is how long the loop has not started a turn.
// It returns the number of a stall that has just begun, or zero.
func (p *pulse) tick(held time.Duration) (stall int) {
	if len(p.Stalls) > 0 && p.Stalls[0].Ongoing {
		s := &p.Stalls[0]
		s.Lasted, s.Ongoing = max(s.Lasted, held), held > 0
		return 0
	}
	if held < stallAfter {
		return 0
	}
	p.StallCount++
	p.Stalls = slices.Insert(p.Stalls[:min(len(p.Stalls), keptStalls-1)], 0, Stall{Began: time.Now().Add(-held), Lasted: held, Ongoing: true})
	return p.StallCount
}

// blame finds its stall by number, because other stalls may begin while a stack is read.
func (p *pulse) blame(stall int, method, stack string) {
	if at := p.StallCount - stall; at < len(p.Stalls) {
		p.Stalls[at].Method, p.Stalls[at].Stack = method, stack
	}
}

// Vitals may be called from any goroutine, even while the loop is stalled.
func (l *Loop) Vitals() Vitals {
	w := &l.watch
	w.mu.Lock()
	v := w.pulse.Vitals
	if w.pulse.probing {
		v.Lag = max(v.Lag, time.Since(w.pulse.probed))
	}
	w.pulse.remember(l, 0)
	v.WorstLag, v.Stalls = max(v.Lag, w.pulse.worst[0], w.pulse.worst[1]), slices.Clone(v.Stalls)
	w.mu.Unlock()

	l.mu.Lock()
	v.Ready = max(v.Ready, len(l.posted)+l.ranked)
	l.mu.Unlock()

	l.fibersMu.Lock()
	defer l.fibersMu.Unlock()
	v.Parked = l.parked
	return v
}

// Name is the loop's number in the process, as profiles have it.
func (l *Loop) Name() string { return l.name }
