package sim

import (
	"fmt"
	"runtime/debug"
)

// OnCrash has release called once, when the node's present life ends: at a crash,
// at a kill, or with the run. It is for what an operating system would take back
// from a dead process and the simulator cannot, such as a real file's lock.
//
// The latest is called first, and all before the node boots again. They run outside
// the node, whose own code never runs again. So release must not wait for that code
// or take its locks, and should not save anything that a crash would lose.
func (n *Node) OnCrash(release func()) {
	w := n.world
	if release == nil {
		w.misuse("OnCrash was given a nil function")
	}
	p := w.current()
	if p.node != n {
		p = n.proc.Load()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cluster.releases == nil {
		w.cluster.releases = map[*process][]func(){}
	}
	w.cluster.releases[p] = append(w.cluster.releases[p], release)
	if p.dead.Load() {
		p.releaseSoon()
	}
}

// releaseSoon makes the latest release of p the next step.
func (p *process) releaseSoon() {
	p.world.script.spawn(urgent, func() {
		if release := p.takeRelease(); release != nil {
			release()
		}
	})
}

// takeRelease returns the latest that has not been called, or nil.
func (p *process) takeRelease() func() {
	w := p.world
	w.mu.Lock()
	defer w.mu.Unlock()
	left := w.cluster.releases[p]
	if len(left) == 0 {
		return nil
	}
	w.cluster.releases[p] = left[:len(left)-1]
	return left[len(left)-1]
}

// releaseAll is for the end of the run. Aside runs a function on a goroutine of its own, until it ends or waits.
func (p *process) releaseAll(aside func(func())) {
	for release := p.takeRelease(); release != nil; release = p.takeRelease() {
		aside(func() {
			defer func() {
				if cause := recover(); cause != nil {
					const class = "panic in a function given to OnCrash"
					p.world.outcome.failure.CompareAndSwap(nil, &failure{class: class, message: fmt.Sprint(class, ": ", cause), detail: ownFrames(string(debug.Stack()))})
				}
			}()
			release()
		})
	}
}
