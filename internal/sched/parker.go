package sched

import (
	"runtime"
	"sync"
	"sync/atomic"
)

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
var parkers [256]shard

// A shard is smaller than its part of a sync.Map, which counts with a million fibers.
type shard struct {
	recent atomic.Pointer[adoption] // spares a busy fiber the lock
	used   atomic.Bool              // and this most goroutines
	mu     sync.Mutex
	all    map[int64]*adoption
}

type adoption struct {
	goid   int64
	parker Parker
}

// Adopt makes the calling goroutine wait through p until it calls release.
func Adopt(p Parker) (release func()) {
	a := &adoption{GoroutineID(), p}
	a.add()
	return a.remove
}

func (a *adoption) add() {
	s := &parkers[uint8(a.goid)]
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[int64]*adoption{}
		s.used.Store(true)
	}
	s.all[a.goid] = a
}

func (a *adoption) remove() {
	s := &parkers[uint8(a.goid)]
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent.CompareAndSwap(a, nil)
	if delete(s.all, a.goid); len(s.all) == 0 {
		s.all = nil
		s.used.Store(false)
	}
}

// CurrentParker returns the caller's Parker, or nil on an ordinary goroutine.
func CurrentParker() Parker {
	id := GoroutineID()
	s := &parkers[uint8(id)]
	if a := s.recent.Load(); a != nil && a.goid == id {
		return a.parker
	}
	if !s.used.Load() {
		return nil
	}
	s.mu.Lock()
	a := s.all[id]
	s.mu.Unlock()
	if a == nil {
		return nil
	}
	s.recent.Store(a)
	return a.parker
}

// CurrentHost returns the Host that runs the caller.
func CurrentHost() Host {
	if p := CurrentParker(); p != nil {
		return p.Host()
	}
	if HostOfGoroutine != nil {
		if host := HostOfGoroutine(); host != nil {
			return host
		}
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

// Yield lets the other ready fibers of the caller's loop, or other goroutines, run.
func Yield() {
	if p := CurrentParker(); p != nil {
		p.Unpark()
		p.Park("its turn")
		return
	}
	runtime.Gosched()
}

// YieldFiber lets the other fibers run, if the caller is one. Every wait that
// fails at once does this, or a fiber that retries would hold its loop for ever.
func YieldFiber() {
	if CurrentLoop() != nil {
		Yield()
	}
}
