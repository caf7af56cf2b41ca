// Package sched holds the event loop's machinery and every scheduling choice
// that the runtime makes. The runtime starts goroutines, sets timers and
// watches contexts only through a Host, and waits only on a Signal, so a
// simulator that supplies the Host decides the order of everything.
package sched

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/petermattis/goid"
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

// System is the Host that the Go runtime provides.
var System Host = system{}

type system struct{}

func (system) Go(_ Role, f func()) { go f() }
func (system) Yield()              { runtime.Gosched() }
func (system) Uint64() uint64      { return rand.Uint64() }
func (system) Simulated() bool     { return false }

func (system) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

func (system) OnDone(ctx context.Context, f func()) func() bool { return context.AfterFunc(ctx, f) }

// A Parker is a goroutine that waits by handing control to a scheduler: a
// fiber, or one of a simulator's threads.
type Parker interface {
	// Park gives way until Unpark, which may be called first.
	Park(reason string)
	// Unpark may be called from any goroutine, once for each Park.
	Unpark()
	Host() Host
}

// parkers is keyed by goroutine, not carried in a context: contexts leak into
// the goroutines that a fiber starts.
var parkers sync.Map

type adoption struct {
	goid   int64
	parker Parker
}

// recentParkers spares a busy fiber the map's hashing.
var recentParkers [256]atomic.Pointer[adoption]

func recent(goid int64) *atomic.Pointer[adoption] { return &recentParkers[uint8(goid)] }

// Adopt makes the calling goroutine wait through p until it calls release.
func Adopt(p Parker) (release func()) {
	id := goid.Get()
	a := &adoption{id, p}
	parkers.Store(id, a)
	return func() {
		parkers.Delete(id)
		recent(id).CompareAndSwap(a, nil)
	}
}

// CurrentParker returns the caller's Parker, or nil on an ordinary goroutine.
func CurrentParker() Parker {
	id := goid.Get()
	if a := recent(id).Load(); a != nil && a.goid == id {
		return a.parker
	}
	found, _ := parkers.Load(id)
	a, ok := found.(*adoption)
	if !ok {
		return nil
	}
	recent(id).Store(a)
	return a.parker
}

// CurrentHost returns the Host that runs the caller.
func CurrentHost() Host {
	if p := CurrentParker(); p != nil {
		return p.Host()
	}
	return System
}

// CurrentLoop returns the loop of the calling fiber, or nil off the loops.
func CurrentLoop() *Loop { return LoopOf(CurrentParker()) }

// LoopOf returns p's loop if it is a fiber, or else nil.
func LoopOf(p Parker) *Loop {
	if f, ok := p.(*fiber); ok {
		return f.loop
	}
	return nil
}

// GoroutineID identifies the calling goroutine or fiber.
func GoroutineID() int64 { return goid.Get() }

// Yield lets the other ready fibers of the caller's loop, or other goroutines, run.
func Yield() {
	if p := CurrentParker(); p != nil {
		p.Unpark()
		p.Park("its turn")
		return
	}
	runtime.Gosched()
}

// Spawn runs f beside the caller: as a fiber on its loop, or else as a goroutine.
func Spawn(f func()) {
	if l := CurrentLoop(); l != nil {
		l.Post(Func(f))
		return
	}
	CurrentHost().Go(Application, f)
}
