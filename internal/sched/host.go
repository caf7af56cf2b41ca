// Package sched holds the event loop's machinery and every scheduling choice
// that the runtime makes. The runtime starts goroutines, sets timers and
// watches contexts only through a Host, and waits only on a Signal, so a
// simulator that supplies the Host decides the order of everything.
package sched

import (
	"context"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"time"
)

// A Role says whose code a goroutine runs.
type Role uint8

const (
	// Plumbing goroutines move bytes and run none of the application's logic.
	Plumbing Role = iota
	// Application goroutines drive a loop or run a user's function.
	Application
)

// A Host runs one process's goroutines and timers.
type Host interface {
	// Go runs f concurrently.
	Go(role Role, f func())
	// AfterFunc runs f, which must not wait, once d has passed.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
	// OnDone runs f, which must not wait, once ctx has ended.
	OnDone(ctx context.Context, f func()) (stop func() bool)
	// Yield lets other goroutines run.
	Yield()
	// Uint64 returns a random number.
	Uint64() uint64
	// Simulated reports that runs must repeat exactly, so that loops yield
	// after every turn and nothing may depend on the garbage collector.
	Simulated() bool
}

// StopAll stops those of a Host's timers and watches that are not nil.
func StopAll(stops ...func() bool) {
	for _, stop := range stops {
		if stop != nil {
			stop()
		}
	}
}

// System is the Host that the Go runtime provides.
var System Host = system{}

type system struct{}

func (system) Go(role Role, f func()) {
	if role == Application {
		go f()
		return
	}
	go func() {
		// A connection's time does not belong to the method that happened to dial it.
		pprof.SetGoroutineLabels(context.Background())
		f()
	}()
}

func (system) Yield()          { runtime.Gosched() }
func (system) Uint64() uint64  { return rand.Uint64() }
func (system) Simulated() bool { return false }

func (system) AfterFunc(d time.Duration, f func()) func() bool {
	// In a synctest bubble, two timers that are due when they are set can crash Go 1.26's race detector.
	if d <= 0 {
		go f()
		return func() bool { return false }
	}
	return time.AfterFunc(d, f).Stop
}

func (system) OnDone(ctx context.Context, f func()) func() bool { return context.AfterFunc(ctx, f) }
