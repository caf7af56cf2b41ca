package sched

import (
	"bytes"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	watchPeriod = 250 * time.Millisecond
	// stallPeriods without a new turn make a stall.
	stallPeriods = 2
	maxStackDump = 64 << 20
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

func (w *watchdog) disarm() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.armed.Swap(false) {
		w.stop()
	}
}

func (w *watchdog) check(l *Loop) {
	if guilty := w.stalled(l); guilty != nil {
		l.log.Warn("rpcgen: a fiber is blocking its loop; move the blocking work into loop.Blocking, or register the service with rpc.Parallel",
			"for", stallPeriods*watchPeriod, "stack", stackOf(guilty.goid.Load()))
	}
}

// stalled returns the running fiber, once for each stall.
func (w *watchdog) stalled(l *Loop) (guilty *fiber) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Lowered before running is read, so that enter cannot slip between the two.
	if !w.armed.Swap(false) {
		return nil
	}
	running, turns := w.running.Load(), w.turns.Load()
	if w.quiet++; turns != w.seen {
		w.seen, w.quiet = turns, 0
	} else if running == nil {
		w.wasIdle.Store(true)
		l.work.Raise()
		return nil
	}
	w.armed.Store(true)
	w.stop = l.host.AfterFunc(watchPeriod, func() { w.check(l) })
	if w.quiet == stallPeriods {
		return running
	}
	return nil
}

// stackOf returns another goroutine's stack, which Go offers only in a dump of all.
func stackOf(id int64) string {
	header := fmt.Appendf(nil, "goroutine %d [", id)
	for size := 256 << 10; ; size *= 4 {
		dump := make([]byte, size)
		dump = dump[:runtime.Stack(dump, true)]
		complete := len(dump) < size || size >= maxStackDump
		if at := bytes.Index(dump, header); at >= 0 {
			if stack, _, whole := bytes.Cut(dump[at:], []byte("\n\n")); whole || complete {
				return string(stack)
			}
		}
		if complete {
			return "unavailable"
		}
	}
}
