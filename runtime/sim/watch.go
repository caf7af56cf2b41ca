package sim

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// A watch is one registration with a context, on behalf of some watchers. A
// process keeps its last one, because the next call is likely to have the same
// context. It is guarded by the agenda.
type watch struct {
	done     <-chan struct{}
	watchers ring.List[watcher]
	stop     func() bool
	ended    bool
}

type watcher struct {
	task
	entry ring.Link[watcher]
	// marker tells the scheduler of the deadline, which the bubble enforces.
	marker *task
}

// OnDone implements sched.Host.
func (p *process) OnDone(ctx context.Context, f func()) func() bool {
	a := &p.world.agenda
	v := &watcher{task: task{proc: p, class: plumbing, fire: f}}
	if deadline, ok := ctx.Deadline(); ok {
		v.marker = p.after(time.Until(deadline), plumbing, "deadline", func() {})
	}
	w := a.watch(ctx, v)
	return func() bool {
		a.cancel(v.marker)
		a.unwatch(w, v)
		return a.cancel(&v.task)
	}
}

// watch calls into the context only while unlocked: that may call back into the host.
func (a *agenda) watch(ctx context.Context, v *watcher) *watch {
	done := ctx.Done()
	a.mu.Lock()
	a.serial++
	v.pending, v.serial = true, a.serial
	last := v.proc.lastWatch
	if last != nil && last.done == done && !last.ended {
		last.watchers.Push(&v.entry, v)
		a.mu.Unlock()
		return last
	}
	w := &watch{done: done}
	w.watchers.Push(&v.entry, v)
	a.mu.Unlock()
	w.stop = context.AfterFunc(ctx, func() { a.end(w) })
	// The caller may hold the lock of the last watch's context, which stopping that takes.
	if last := a.replace(v.proc, w); last != nil {
		a.add(&task{proc: v.proc, class: plumbing, fire: func() { last.stop() }})
	}
	return w
}

// keep replaces the last watch of p, with none if w is nil.
func (a *agenda) keep(p *process, w *watch) {
	if last := a.replace(p, w); last != nil {
		last.stop()
	}
}

// replace returns the watch that w takes the place of, if that has yet to be stopped and nobody uses it.
func (a *agenda) replace(p *process, w *watch) (unused *watch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := p.lastWatch
	if p.lastWatch = w; last == nil || last.ended || last.watchers.Front() != nil {
		return nil
	}
	return last
}

func (a *agenda) unwatch(w *watch, v *watcher) {
	a.mu.Lock()
	v.entry.Remove()
	unused := w != v.proc.lastWatch && w.watchers.Front() == nil
	a.mu.Unlock()
	if unused {
		w.stop()
	}
}

// end runs on a goroutine of the context's, at no particular moment of a step.
func (a *agenda) end(w *watch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w.ended = true
	for v := w.watchers.Pop(); v != nil; v = w.watchers.Pop() {
		a.ended = append(a.ended, v)
		a.anyEnded.Store(true)
		a.wake()
	}
}

// mergeEnded is called once the bubble is idle. One cancellation reaches its
// watchers in any order, so they are sorted.
func (a *agenda) mergeEnded() {
	if !a.anyEnded.Load() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	slices.SortFunc(a.ended, func(x, y *watcher) int { return cmp.Compare(x.serial, y.serial) })
	for _, v := range a.ended {
		a.withdraw(v.marker)
		a.enqueue(&v.task)
	}
	a.ended = a.ended[:0]
	a.anyEnded.Store(false)
}
