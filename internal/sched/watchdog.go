package sched

import (
	"cmp"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/stacks"
)

const (
	// watchPeriod is the time between checks of a loop that is at work.
	watchPeriod = 50 * time.Millisecond
	// stallAfter leaves room for a turn that began just after a check, and for
	// a late timer, so that no turn of half a second is missed.
	stallAfter = 425 * time.Millisecond
	// maxStep is the most that one check adds to a turn, so that a pause of the whole process is no stall.
	maxStep = 250 * time.Millisecond
	// idleAfter without work, a loop drops its spare fibers.
	idleAfter = 250 * time.Millisecond
)

// A watchdog logs a fiber that holds its loop. It checks only while the loop
// has work, so an idle loop costs nothing, and no turn reads the clock.
type watchdog struct {
	turns   atomic.Uint64
	running atomic.Pointer[fiber]
	armed   atomic.Bool // a check is due
	wasIdle atomic.Bool

	mu      sync.Mutex
	stop    func() bool   // of the next check, or of the wait for idleAfter
	seen    uint64        // turns at the last check
	checked time.Time     // when that was
	held    time.Duration // since the first check that saw this turn
	pulse   pulse
	alarm   alarm
}

func (w *watchdog) enter(l *Loop, f *fiber) {
	w.running.Store(f)
	if !w.armed.Load() && !l.simulated {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.armed.Swap(true) {
			w.checked = time.Now()
			w.after(l, watchPeriod, func() { w.check(l) })
		}
	}
}

// after replaces the timer. It is called with mu held.
func (w *watchdog) after(l *Loop, d time.Duration, f func()) {
	if w.stop != nil {
		w.stop()
	}
	w.stop = l.host.AfterFunc(d, f)
}

// leave reports whether the loop has been idle for long enough to drop its spare fibers.
func (w *watchdog) leave() bool {
	w.running.Store(nil)
	return w.wasIdle.Load() && w.wasIdle.Swap(false)
}

// turnAge returns for how long, at least, the loop has not started a turn.
func (w *watchdog) turnAge() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.turns.Load() != w.seen {
		return 0
	}
	return w.held
}

// disarm is for a closed loop that has no fibers left.
func (w *watchdog) disarm() {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The end of a stall is left for the next check to announce.
	if w.stop != nil && w.held < stallAfter {
		w.armed.Store(false)
		w.stop()
	}
}

func (w *watchdog) check(l *Loop) {
	stall := w.measure(l)
	w.probe(l)
	w.alarm.ring()
	if stall != 0 {
		w.report(l, stall)
	}
}

// measure sets the next timer. It returns the number of a stall that has just begun, or zero.
func (w *watchdog) measure(l *Loop) (stall int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Lowered before running is read, so that enter cannot slip between the two.
	if !w.armed.Swap(false) {
		return 0
	}
	running, turns, now := w.running.Load() != nil, w.turns.Load(), time.Now()
	var held time.Duration
	if running && turns == w.seen {
		held = w.held + min(now.Sub(w.checked), maxStep)
	}
	w.seen, w.checked, w.held = turns, now, held
	w.alarm.stuck.Store(held >= stuckAfter)
	stall = w.pulse.tick(held)
	if !running && !l.pending.Load() {
		w.pulse.Lag, w.pulse.Ready = 0, 0
		w.after(l, idleAfter, func() {
			w.wasIdle.Store(true)
			l.work.Raise()
		})
		return 0
	}
	next := watchPeriod
	if held < stallAfter {
		next = min(next, stallAfter-held)
	}
	w.armed.Store(true)
	w.after(l, next, func() { w.check(l) })
	return stall
}

func (w *watchdog) report(l *Loop, stall int) {
	var method string
	l.fibersMu.Lock()
	if f := w.running.Load(); f != nil && f.Activity != nil {
		method = f.Activity.Method
	}
	l.fibersMu.Unlock()
	stack := runningStack(l)
	w.mu.Lock()
	w.pulse.blame(stall, method, stack)
	w.mu.Unlock()
	details := []any{"for", stallAfter, "stack", stack}
	if method != "" {
		details = append([]any{"method", method}, details...)
	}
	l.log.Warn("rpcgen: a fiber is blocking its loop; move the blocking work into loop.Blocking, or register the service with rpc.Parallel", details...)
}

// runningStack returns the stack of the fiber that has l's turn. It reads the
// goroutine profile, which unlike runtime.Stack does not stop the world.
func runningStack(l *Loop) string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder takes all
	var guilty []string
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		// A fiber's own code may have replaced its labels, and the goroutines that it starts inherit them.
		ours := strings.Contains(stack, strconv.Quote(loopLabel)+":"+strconv.Quote(l.name))
		if (ours || !strings.Contains(stack, strconv.Quote(loopLabel))) &&
			strings.Contains(stack, "sched.(*fiber).runTasks") && !strings.Contains(stack, "sched.(*fiber).giveWay") {
			guilty = append(guilty, stacks.FromProfile(stack))
		}
	}
	return cmp.Or(strings.Join(guilty, "\n"), "not found: it has ended, or is over 128 frames deep")
}
