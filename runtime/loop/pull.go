package loop

import (
	"iter"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// Pull is [iter.Pull] for fibers. The sequence runs as a fiber of the caller's
// loop, so it may wait without holding up the others; next and stop give way.
// As with iter.Pull, call stop unless next has reported the end.
func Pull[V any](seq iter.Seq[V]) (next func() (V, bool), stop func()) {
	p := &puller[V]{seq: seq}
	return p.next, p.stop
}

// Pull2 is [Pull] for pairs, such as the items and the error of a stream.
func Pull2[K, V any](seq iter.Seq2[K, V]) (next func() (K, V, bool), stop func()) {
	type pair struct {
		k K
		v V
	}
	nextPair, stop := Pull(func(yield func(pair) bool) {
		seq(func(k K, v V) bool { return yield(pair{k, v}) })
	})
	return func() (K, V, bool) {
		p, ok := nextPair()
		return p.k, p.v, ok
	}, stop
}

// A puller's two sides take turns, so its fields need no lock.
type puller[V any] struct {
	seq                     iter.Seq[V]
	wanted, answered        sched.Signal
	value                   V
	started, stopped, ended bool
	abnormal                error
}

func (p *puller[V]) next() (value V, ok bool) {
	if p.ended {
		return value, false
	}
	if p.started {
		p.wanted.Raise()
	} else {
		p.started = true
		sched.Spawn(p.produce)
	}
	p.answered.Block("a pulled sequence")
	repeat(p.abnormal)
	value, p.value = p.value, value
	return value, !p.ended
}

func (p *puller[V]) stop() {
	p.stopped = true
	p.ended = p.ended || !p.started
	p.next()
}

func (p *puller[V]) produce() {
	yield := func(v V) bool {
		if !p.stopped {
			p.value = v
			p.answered.Raise()
			p.wanted.Block("the next pull")
		}
		return !p.stopped
	}
	sched.Guard(func() { p.seq(yield) }, func(abnormal error) {
		p.ended, p.abnormal = true, abnormal
		p.answered.Raise()
	})
}
