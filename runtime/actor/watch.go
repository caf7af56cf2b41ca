package actor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

// A Down tells of the end of a monitored actor. It comes after all that the actor
// has sent to the watcher, and is never refused for lack of room.
type Down struct {
	Actor ID
	// Reason is nil if the actor's function returned nil. Wherever the actor ran, it
	// has the text of the error, and [errors.Is] finds in it the errors that had been
	// wrapped, by their text. It is [ErrNodeLost] if the actor's fate is unknown.
	Reason error
}

func (d Down) Error() string {
	if d.Reason == nil {
		return fmt.Sprintf("actor %v has ended", d.Actor)
	}
	return fmt.Sprintf("actor %v has ended: %v", d.Actor, d.Reason)
}

// Unwrap returns the reason, or [ErrNoActor] in place of nil.
func (d Down) Unwrap() error { return cmp.Or(d.Reason, ErrNoActor) }

func downOf(d protocol.Down) Down { return Down{ID(d.Actor), errorOf(d.Reason)} }

// Monitor asks for one [Down] when the actor id ends, or at once if it has ended.
// A receive returns that as its error, unless [Self.OnDown] makes it a message.
func (a *Self[M]) Monitor(id ID) { a.locked(func() { a.watch(id, protocol.Monitor) }) }

// Demonitor undoes [Self.Monitor]. A Down that is in the mailbox already stays there.
func (a *Self[M]) Demonitor(id ID) {
	a.locked(func() { a.unwatch(tieKey{id.key(), protocol.Monitor}) })
}

// OnDown sets how a [Down] becomes a message, which is then received like any other.
func (a *Self[M]) OnDown(message func(Down) M) { a.onDown = message }

// Link ties two actors together: when either ends with an error, or its node is
// lost, the other is stopped with [ErrLinked] and that error.
func (a *Self[M]) Link(id ID) {
	a.locked(func() {
		if id.key() != a.key {
			a.bind(id, protocol.Link)
			a.watch(id, protocol.Link)
		}
	})
}

// Unlink undoes [Self.Link], whichever of the two made it.
func (a *Self[M]) Unlink(id ID) {
	a.locked(func() {
		t := tieKey{id.key(), protocol.Link}
		delete(a.watchers, t)
		a.unwatch(t)
		a.tell(id, protocol.Unbind, protocol.Link)
	})
}

// locked runs f under the system's lock, unless the actor is no longer here.
func (c *cell) locked(f func()) {
	c.sys.mu.Lock()
	defer c.sys.mu.Unlock()
	if !c.gone && !c.saved {
		f()
	}
}

// The rest of this file needs the system's lock.

// A tieKey names a link, monitor or parent relation by its kind and the other actor.
type tieKey struct {
	key key
	tie protocol.Tie
}

func sortedTies[V any](ties map[tieKey]V) []tieKey {
	if len(ties) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(ties), func(a, b tieKey) int { return cmp.Or(compareKeys(a.key, b.key), cmp.Compare(a.tie, b.tie)) })
}

// A watchTable holds the watches of this node's actors, by the actor that is watched.
type watchTable struct {
	sys      *System
	byTarget map[key]*ring.List[watch]
}

// A watch is the watching end of a tie. When its target moves, the watcher's node
// sends the Watch signal again, to the new place.
type watch struct {
	entry  ring.Link[watch]
	owner  *cell
	target ID
	tie    protocol.Tie
}

// A watcher is the other end of a watch. Its session is nil on the same node.
type watcher struct {
	id      ID
	session *inSession
}

func (c *cell) watch(target ID, tie protocol.Tie) {
	t := tieKey{target.key(), tie}
	if c.watching[t] != nil {
		return
	}
	if c.watching == nil {
		c.watching = map[tieKey]*watch{}
	}
	w := &watch{owner: c, target: target, tie: tie}
	c.watching[t] = w
	c.sys.watches.add(w)
	c.tell(target, protocol.Watch, tie)
}

func (c *cell) unwatch(t tieKey) {
	if w := c.forget(t); w != nil {
		c.tell(w.target, protocol.Unwatch, t.tie)
	}
}

// forget drops this end of a watch, and returns it if there was one.
func (c *cell) forget(t tieKey) *watch {
	w := c.watching[t]
	if w != nil {
		delete(c.watching, t)
		c.sys.watches.remove(w)
	}
	return w
}

// bind makes another actor watch c.
func (c *cell) bind(other ID, tie protocol.Tie) {
	c.addWatcher(other, tie, nil)
	c.tell(other, protocol.Bind, tie)
}

func (c *cell) addWatcher(id ID, tie protocol.Tie, ses *inSession) {
	if c.watchers == nil {
		c.watchers = map[tieKey]watcher{}
	}
	c.watchers[tieKey{id.key(), tie}] = watcher{id, ses}
	if ses != nil {
		ses.watches = true
	}
}

func (c *cell) tell(to ID, verb protocol.Verb, tie protocol.Tie) {
	c.sys.signal(to, protocol.Signal{Verb: verb, Tie: tie, From: protocol.ID(c.id), At: c.sys.places.known(c.key)})
}

func (wt *watchTable) add(w *watch) {
	k := w.target.key()
	if wt.byTarget[k] == nil {
		wt.byTarget[k] = new(ring.List[watch])
	}
	wt.byTarget[k].Push(&w.entry, w)
}

func (wt *watchTable) remove(w *watch) {
	k := w.target.key()
	if w.entry.Remove(); wt.byTarget[k].Front() == nil {
		delete(wt.byTarget, k)
		wt.sys.places.forgetIfEnded(k)
	}
}

func (wt *watchTable) has(k key) bool { return wt.byTarget[k] != nil }

// of returns a copy of the watches on an actor.
func (wt *watchTable) of(k key) []*watch {
	if list := wt.byTarget[k]; list != nil {
		return slices.Collect(list.All())
	}
	return nil
}

// signal acts on an actor at once if it can, and else by way of an outbox.
func (s *System) signal(to ID, signal protocol.Signal) {
	if c := s.cells.open(to.key()); c != nil {
		c.handleSignal(signal, nil)
	} else if s.outboxes.nowhereToSend(to) {
		s.answerForAbsent(to.key(), signal)
	} else {
		s.outboxes.obtain(to).addSignal(signal)
	}
}

func (c *cell) handleSignal(signal protocol.Signal, ses *inSession) {
	from := ID(signal.From)
	t := tieKey{from.key(), signal.Tie}
	switch signal.Verb {
	case protocol.Watch:
		c.addWatcher(from, t.tie, ses)
	case protocol.Unwatch:
		delete(c.watchers, t)
	case protocol.Bind:
		c.watch(from, t.tie)
	case protocol.Unbind:
		c.unwatch(t)
	case protocol.Exit:
		c.handleEnd(t, signal.Reason)
	case protocol.Stop:
		c.stop(cmp.Or(errorOf(signal.Reason), ErrStopped))
	}
}

// answerForAbsent is handleSignal for an actor that does not exist.
func (s *System) answerForAbsent(k key, signal protocol.Signal) {
	if signal.Verb == protocol.Watch {
		ended := ID{Serial: k.Serial}
		ended.Home.Incarnation = k.Node
		s.tellEnd(ID(signal.From), signal.Tie, ended, s.ends.reason(k))
	}
}

// tellEnd reports an actor's end to a watcher. A monitor's Down queues behind the
// actor's messages, and any other watcher gets a signal.
func (s *System) tellEnd(to ID, tie protocol.Tie, ended ID, reason protocol.Reason) {
	if tie != protocol.Monitor {
		s.signal(to, protocol.Signal{Verb: protocol.Exit, Tie: tie, From: protocol.ID(ended), Reason: reason})
	} else if c := s.cells.open(to.key()); c != nil {
		c.handleEnd(tieKey{ended.key(), tie}, reason)
	} else if !s.outboxes.nowhereToSend(to) {
		s.outboxes.obtain(to).addRecord(downRecord(protocol.Down{Actor: protocol.ID(ended), Reason: reason}))
	}
}

// handleEnd acts on the end of an actor, if c still watches it.
func (c *cell) handleEnd(t tieKey, reason protocol.Reason) {
	w := c.forget(t)
	if w == nil {
		return
	}
	down := Down{w.target, errorOf(reason)}
	if t.tie == protocol.Monitor {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.box.addDown(down)
		return
	}
	if t.tie == protocol.Link {
		delete(c.watchers, t)
	}
	if len(reason) > 1 && reason[1] == ErrLinked.Error() {
		c.stop(down.Reason) // however long the chain, the reason names the actor that began it
	} else if down.Reason != nil || t.tie == protocol.Parent {
		// The reason keeps only the texts. If it still wrapped a Down, the actor would
		// mistake the error of its receive for a monitor's.
		c.stop(errorOf(reasonOf(fmt.Errorf("%w: %w", ErrLinked, down))))
	}
}

// targetsAt returns the actors of a node that are watched from here.
func (wt *watchTable) targetsAt(node uint64) (keys []key) {
	for k, list := range wt.byTarget {
		if wt.sys.places.of(list.Front().target).Node.Incarnation == node {
			keys = append(keys, k)
		}
	}
	slices.SortFunc(keys, compareKeys)
	return keys
}

// failAt tells the watchers of a node's actors that it is lost.
func (wt *watchTable) failAt(node uint64, cause error) {
	reason := reasonOf(cause)
	for _, k := range wt.targetsAt(node) {
		for _, w := range wt.of(k) {
			w.owner.handleEnd(tieKey{k, w.tie}, reason)
		}
	}
}
