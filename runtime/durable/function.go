package durable

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A function runs this member's share of the fibers of one Func.
type function struct {
	member      *Member
	name, offer string
	body        func(ctx context.Context, input []byte) ([]byte, error)
	running     map[string]*run
	watchers    map[string]*watchers
	// backlog says that some fiber has found no room.
	backlog bool
	room    event
}

// watchers wait for one fiber to end.
type watchers struct {
	count int
	ended event
	fiber *stored.Fiber
}

func (m *Member) addFunction(name string, body func(context.Context, []byte) ([]byte, error)) {
	f := &function{member: m, name: name, offer: fibers + name, body: body, running: map[string]*run{}, watchers: map[string]*watchers{}}
	m.declare("the function "+name, func() {
		m.functions[name] = f
		m.roster.offer(f.offer)
		m.node.Go(func(context.Context) { f.followAgenda() }, loop.Name("durable agenda of "+name))
		m.node.Go(func(context.Context) { f.retryStopped() })
	})
}

func (f *function) owns(id string) bool {
	return f.member.working.Err() == nil && f.member.roster.owns(f.offer, id)
}

// due yields the agenda's records of the fibers whose times are from one up to another.
func (f *function) due(from, to int64) iter.Seq2[Record, error] {
	return f.member.store.all(f.member.working, keyOf(agenda, f.name, ordered(from), ""), endOf(keyOf(agenda, f.name, ordered(to), "")))
}

// followAgenda resumes the fibers that are due before it looks again.
func (f *function) followAgenda() {
	m := f.member
	for m.working.Err() == nil {
		horizon := time.Now()
		if !f.backlog {
			horizon = horizon.Add(m.tick) // there is room to wait in
		}
		f.backlog = false
		for r, err := range f.due(dueNow, horizon.UnixMilli()) {
			if id := idOnAgenda(r.Key); err == nil && f.running[id] == nil {
				f.wake(id)
			}
			if f.backlog {
				break
			}
		}
		if !f.backlog || !f.halfEmpty() {
			_ = loop.Select(m.working, f.room.raised(), m.roster.changed.raised(), loop.Timeout(m.tick, nil))
		}
	}
}

func (f *function) halfEmpty() bool { return len(f.running) <= f.member.config.Fibers/2 }

// retryStopped gives this member's stopped fibers another chance whenever the function's members have changed, in case its code
// is what they need. In a rolling deploy it gets some of them only when an old member leaves, which may stop one as it goes.
func (f *function) retryStopped() {
	m := f.member
	var seen, tried []string
	for loop.Sleep(m.working, m.tick/2) == nil {
		if now := m.roster.offering(f.offer); !slices.Equal(now, seen) {
			seen, tried = now, nil
		} else if !slices.Equal(now, tried) && f.resumeStopped() == nil {
			tried = now
		}
	}
}

func (f *function) resumeStopped() (failure error) {
	m := f.member
	for r, err := range f.due(dueOnJoins, dueOnJoins) {
		if id := idOnAgenda(r.Key); err == nil && f.owns(id) {
			err = m.amend(m.working, "resume", f.name, id, func(h header) ([]Change, error) {
				if h.State != stored.Stopped {
					return nil, nil
				}
				h.State, h.Result, h.Ended = stored.Unfinished, stored.Entry{}, time.Time{}
				return h.woken(), nil
			})
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// wake resumes a fiber, or has it read its header again.
func (f *function) wake(id string) {
	m := f.member
	switch r := f.running[id]; {
	case r != nil:
		r.stale = true
		r.woken.raise()
	case !f.owns(id):
	case len(f.running) >= m.config.Fibers:
		f.backlog = true
	default:
		r = &run{function: f, header: header{function: f.name, id: id}, steps: map[string]int{}, unguarded: map[string]int64{}}
		f.running[id] = r
		m.busy.Add(1)
		m.node.Go(func(ctx context.Context) {
			defer f.forget(r)
			r.resume(ctx)
		})
	}
}

func (f *function) forget(r *run) {
	id := r.header.id
	delete(f.running, id)
	f.member.busy.Done()
	if w := f.watchers[id]; w != nil && r.header.State != stored.Unfinished {
		w.fiber = &r.header.Fiber
		w.ended.raise()
	}
	if r.stale && !f.backlog {
		f.wake(id)
	}
	if f.backlog && f.halfEmpty() {
		f.room.raise()
	}
}

// watch is Member.watch at the fiber's owner.
func (f *function) watch(ctx context.Context, id string) (stored.Fiber, error) {
	w := f.watchers[id]
	if w == nil || w.fiber != nil {
		w = new(watchers)
		f.watchers[id] = w
	}
	w.count++
	defer func() {
		if w.count--; w.count == 0 && f.watchers[id] == w {
			delete(f.watchers, id)
		}
	}()
	h := header{Fiber: stored.Fiber{Run: "unknown"}}
	var err error
	// A fiber that is running here will tell of its end.
	if f.running[id] == nil {
		if h, err = f.member.readHeader(ctx, f.name, id); err != nil || h.version == Absent || h.State != stored.Unfinished {
			return h.Fiber, err
		}
	}
	if w.fiber == nil {
		err = w.ended.wait(ctx, f.member.tick)
	}
	return *cmp.Or(w.fiber, &h.Fiber), err
}
