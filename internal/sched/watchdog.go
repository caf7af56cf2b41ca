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
	watchPeriod = 250 * time.Millisecond
	// stallPeriods without a new turn make a stall.
	stallPeriods = 2
)

// A watchdog logs a fiber that holds its loop. Its timer runs only while the
// loop has work, so an idle loop costs nothing.
type watchdog struct {
	turns   atomic.Uint64
	running atomic.Pointer[fiber]
	armed   atomic.Bool
	wasIdle atomic.Bool

	mu    sync.Mutex
	stop  func() bool
	seen  uint64 // turns at the last check
	quiet int    // checks since it changed
	pulse pulse
}

func (w *watchdog) enter(l *Loop, f *fiber) {
	w.running.Store(f)
	if !w.armed.Load() && !l.simulated {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.armed.Swap(true) {
			w.quiet = 0
			w.stop = l.host.AfterFunc(watchPeriod, func() { w.check(l) })
		}
	}
}

// leave reports whether the loop has been idle for long enough to drop its spare fibers.
func (w *watchdog) leave() bool {
	w.running.Store(nil)
	return w.wasIdle.Load() && w.wasIdle.Swap(false)
}

// held returns for how long, at least, the loop has not started a turn.
func (w *watchdog) held() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.turns.Load() != w.seen {
		return 0
	}
	return time.Duration(w.quiet) * watchPeriod
}

func (w *watchdog) disarm() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.armed.Swap(false) {
		w.stop()
	}
}

func (w *watchdog) check(l *Loop) {
	stalled := w.stalled(l)
	w.probe(l)
	if stalled {
		stack := runningStack(l)
		w.mu.Lock()
		w.pulse.Stalls[0].Stack = stack
		w.mu.Unlock()
		l.log.Warn("rpcgen: a fiber is blocking its loop; move the blocking work into loop.Blocking, or register the service with rpc.Parallel",
			"for", stallPeriods*watchPeriod, "stack", stack)
	}
}

// stalled is true once for each stall.
func (w *watchdog) stalled(l *Loop) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Lowered before running is read, so that enter cannot slip between the two.
	if !w.armed.Swap(false) {
		return false
	}
	running, turns := w.running.Load(), w.turns.Load()
	if w.quiet++; turns != w.seen {
		w.seen, w.quiet = turns, 0
	} else if running == nil {
		w.pulse.Lag, w.pulse.Ready = 0, 0
		w.wasIdle.Store(true)
		l.work.Raise()
		return false
	}
	w.armed.Store(true)
	w.stop = l.host.AfterFunc(watchPeriod, func() { w.check(l) })
	w.pulse.tick(time.Duration(w.quiet) * watchPeriod)
	return w.quiet == stallPeriods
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
