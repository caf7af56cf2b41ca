package sched

import (
	"context"
	"log/slog"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
)

const (
	maxSpareFibers = 4096
	// CloseGrace is how long closing waits for code that ignores it.
	CloseGrace = 2 * time.Second
)

// A Task is what a fiber runs. Call records implement it, so that posting one
// allocates nothing.
type Task interface{ Run() }

// Func is a function as a Task.
type Func func()

// Run calls f.
func (f Func) Run() { f() }

// A Loop runs its fibers one at a time, in the order that they became ready,
// or by priority and then in that order.
type Loop struct {
	name      string
	labels    context.Context // for the profiler
	host      Host
	simulated bool
	log       *slog.Logger
	ctx       context.Context
	cancel    context.CancelCauseFunc
	done      <-chan struct{}
	closed    atomic.Bool
	born      time.Time
	crowded   atomic.Bool // too many turns are queued
	pending   atomic.Bool // posted is not empty
	fibersMu  sync.Mutex  // guards what Fibers reads
	parked    int         // under fibersMu
	work      Signal      // the driver waits on it
	watch     watchdog

	mu      sync.Mutex
	posted  []Task // a *fiber here is one to resume
	ranked  int    // how many tasks the ranking held when posted was last taken
	driven  bool   // a driver goroutine exists
	changed Cond   // posted was taken, or the driver ended

	// Only the driver and the running fiber touch these.
	batch     []Task
	next      int
	local     []Task   // posted by the loop's own fibers, before anything in posted
	ranking   *ranking // nil unless the loop goes by priority
	labelsOf  map[*Activity]context.Context
	fibers    ring.List[fiber]
	spare     []*fiber
	running   *fiber
	spentTurn uint64 // see ClaimSpareTime
	driver    Parker // set only in a simulation
}

var loopCount atomic.Uint64

// NewLoop returns a loop that starts its goroutine when it first has work.
func NewLoop(host Host, log *slog.Logger) *Loop {
	l := &Loop{host: host, simulated: host.Simulated(), log: log, born: time.Now(), labelsOf: map[*Activity]context.Context{}}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.done = l.ctx.Done()
	l.name = strconv.FormatUint(loopCount.Add(1), 10)
	l.labels = pprof.WithLabels(context.Background(), pprof.Labels(loopLabel, l.name))
	if s, ok := host.(Simulator); ok {
		s.AdoptLoop(l)
	}
	return l
}

// UsePriorities makes a loop that has had no work yet run its most urgent fibers first.
func (l *Loop) UsePriorities() { l.ranking = &ranking{queues: map[int][]Task{}} }

// Context ends when the loop is closed.
func (l *Loop) Context() context.Context { return l.ctx }

// Closed reports whether Close has been called.
func (l *Loop) Closed() bool { return l.closed.Load() }

// Close cancels the loop's context, fails its fibers' waits, and waits up to
// CloseGrace for the fibers to end. From one of them it does not wait.
func (l *Loop) Close() {
	ctx, cancel := WithTimeout(context.Background(), l.host, CloseGrace)
	defer cancel()
	l.CloseWithin(ctx)
}

// CloseWithin is Close, waiting only until ctx ends.
func (l *Loop) CloseWithin(ctx context.Context) {
	if !l.closed.Swap(true) {
		l.cancel(ErrClosed)
		l.Post(urgent(func() {
			for f := range l.fibers.All() {
				f.interrupt()
			}
		}))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed.Broadcast()
	if CurrentLoop() == l {
		return
	}
	for l.driven && l.changed.Wait(ctx, &l.mu, "a loop to close") == nil {
	}
}

// WithTimeout returns a context that one of host's timers cancels.
func WithTimeout(parent context.Context, host Host, d time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancel(parent)
	stop := host.AfterFunc(d, cancel)
	return ctx, func() { stop(); cancel() }
}

// drive is the loop's goroutine. Only it, or a Borrower, creates and resumes coroutines, so
// the thread lock of whoever posted the work does not matter.
func (l *Loop) drive() {
	if l.simulated {
		l.driver = CurrentParker()
	}
	pprof.SetGoroutineLabels(l.labels)
	for open := true; open; open = l.rest() {
		l.runTurns(func() { l.host.Go(Application, l.drive) })
	}
}

// runTurns returns when no fiber is ready. If one ends the calling goroutine, it calls replace first.
func (l *Loop) runTurns(replace func()) {
	// Local, because the next driver may start before this one has returned.
	running := false
	defer func() {
		// A fiber's runtime.Goexit is repeated in the goroutine that resumed it.
		if running {
			l.running.delist()
			l.running = nil
			replace()
		}
	}()
	for task := l.peek(); task != nil; task = l.peek() {
		f, parked := task.(*fiber)
		if parked {
			l.advance()
		} else {
			f = l.spareFiber()
		}
		l.hand(f)
		running = true
		f.resume()
		l.running, running = nil, false
		if l.simulated && l.peek() != nil {
			l.watch.running.Store(nil)
			l.host.Yield()
		}
	}
}

// hand makes f the running fiber.
func (l *Loop) hand(f *fiber) {
	l.watch.enter(l, f)
	l.running = f
}

// rest waits for work. It returns false once a closed loop has no fibers left.
func (l *Loop) rest() bool {
	closed := l.closed.Load()
	if l.watch.leave() || closed {
		for _, f := range l.spare {
			f.end()
		}
		l.spare = nil
	}
	if !closed || l.fibers.Front() != nil {
		l.work.Block(Idle)
		return true
	}
	l.watch.disarm()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.driven = len(l.posted) > 0; !l.driven {
		l.changed.Broadcast()
	}
	return l.driven
}

func (l *Loop) spareFiber() *fiber {
	last := len(l.spare) - 1
	if last < 0 {
		return newFiber(l)
	}
	f := l.spare[last]
	l.spare[last] = nil
	l.spare = l.spare[:last]
	return f
}
