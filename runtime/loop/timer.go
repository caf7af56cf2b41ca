package loop

import (
	"context"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Timer fires once each time that it is set, and keeps the firing until one
// [Timer.Wait] or [Select] takes it. Unlike a [Timeout], it runs on from one Select
// to the next. Fibers of any loops and goroutines may share it.
//
// The zero Timer is stopped, and must not be copied once used. In the simulator, a
// timer belongs to the node that first sets it.
type Timer struct {
	mu      sync.Mutex
	alarm   sched.Alarm
	running bool
	fired   bool
	stale   int // rings of earlier settings that are under way
	waiters sched.Cond
}

// NewTimer returns a timer that fires after d.
func NewTimer(d time.Duration) *Timer {
	t := new(Timer)
	t.Reset(d)
	return t
}

// Reset makes the timer fire after d, or at once if d is not positive. Like
// [Timer.Stop], it drops the earlier setting. Those who are waiting go on waiting.
func (t *Timer) Reset(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.clear(); t.alarm.Host == nil {
		t.alarm = sched.Alarm{Host: sched.CurrentHost(), Ring: t.ring}
	}
	if d <= 0 {
		t.fire()
		return
	}
	t.running = true
	t.alarm.Set(d)
}

// Stop drops the timer's setting, even if it has fired and nobody has taken that
// yet. It reports whether there was anything to drop.
func (t *Timer) Stop() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.clear()
}

func (t *Timer) clear() (wasSet bool) {
	if t.running && !t.alarm.Stop() {
		t.stale++
	}
	wasSet = t.running || t.fired
	t.running, t.fired = false, false
	return wasSet
}

func (t *Timer) ring() {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Rings are alike, so it does not matter if a stale one and a new one change places.
	if t.stale > 0 {
		t.stale--
		return
	}
	t.fire()
}

func (t *Timer) fire() {
	t.running, t.fired = false, true
	t.waiters.Broadcast()
}

// Wait waits until the timer fires, and takes the firing.
func (t *Timer) Wait(ctx context.Context) error {
	if ctx.Err() != nil {
		return refuse(ctx)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for !t.fired {
		if err := t.waiters.Wait(ctx, &t.mu, "a timer"); err != nil {
			return err
		}
	}
	t.fired = false
	return nil
}

// OnFire is a case that takes the timer's firing. On a nil timer it is never ready.
func (t *Timer) OnFire(then func()) Case {
	if t == nil {
		return Case{}
	}
	var source sched.Source = &firing{t, then}
	return Case{box: opaque.Of(&source)}
}

// A firing is a timer as a source.
type firing struct {
	*Timer
	then func()
}

func (f *firing) Ready() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fired
}

func (f *firing) Try() (done bool, _ error) {
	f.mu.Lock()
	done, f.fired = f.fired, false
	f.mu.Unlock()
	callIf(done, f.then)
	return done, nil
}

func (f *firing) Notify(wake func()) func() { return f.waiters.Notify(&f.mu, wake) }
