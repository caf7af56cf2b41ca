package sched

import (
	"context"
	"sync/atomic"
)

// Traits are what a fiber is started with.
type Traits struct {
	Name     string
	Priority int
	Activity *Activity
}

// Inherited returns the traits of a fiber that the caller starts.
func Inherited() Traits {
	if f, ok := CurrentParker().(*fiber); ok {
		return Traits{Priority: f.Priority, Activity: f.Activity}
	}
	return Traits{}
}

// A job is a function with its traits.
type job struct {
	Traits
	loop *Loop
	run  func(context.Context)
}

func (j *job) Run() { j.run(j.loop.ctx) }

// Go runs f as a fiber, with the loop's context. The fiber extends the caller's lifetime.
func (l *Loop) Go(f func(context.Context)) {
	l.GoWith(Inherited(), CurrentLifetime(CurrentParker()), f)
}

// GoDetached is Go for a fiber that may last long after its starter, and so extends no lifetime.
func (l *Loop) GoDetached(f func(context.Context)) { l.GoWith(Inherited(), nil, f) }

// GoWith is Go with the given traits, and the lifetime to extend, if any.
func (l *Loop) GoWith(traits Traits, t Lifetime, f func(context.Context)) {
	j := &job{traits, l, f}
	if t != nil {
		run := Extend(t, func() { f(l.ctx) })
		j.run = func(context.Context) { run() }
	}
	l.Post(j)
}

// Spawn runs f beside the caller: as a fiber on its loop, or else as a goroutine.
// It extends no lifetime, so f may wait for the end of the caller's.
func Spawn(f func()) {
	if l := CurrentLoop(); l != nil {
		l.GoDetached(func(context.Context) { f() })
		return
	}
	CurrentHost().Go(Application, f)
}

// SetName names the calling fiber, if the caller is one.
func SetName(name string) {
	if f, ok := CurrentParker().(*fiber); ok {
		f.change(Traits{name, f.Priority, f.Activity})
	}
}

// SetPriority sets the priority of the calling fiber's later turns, if the caller is one.
func SetPriority(priority int) {
	if f, ok := CurrentParker().(*fiber); ok {
		f.change(Traits{f.Name, priority, f.Activity})
	}
}

// Do runs f as a fiber and waits for it. If the wait fails before f starts, f
// never runs; once it has started, Do waits for its end.
func (l *Loop) Do(ctx context.Context, f func(context.Context) error) error {
	var (
		claimed atomic.Bool
		ended   Signal
		result  error
	)
	if l.closed.Load() {
		return ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	l.Go(func(context.Context) {
		if claimed.Swap(true) {
			return
		}
		Guard(func() { result = f(ctx) }, func(abnormal error) {
			if abnormal != nil {
				result = abnormal
				ReportPanic(l.host, "a fiber", abnormal)
			}
			ended.Raise()
		})
	})
	if err := ended.Wait(ctx, "a function on a loop"); err != nil {
		if !claimed.Swap(true) {
			return err
		}
		ended.Block("a function on a loop")
	}
	return result
}
