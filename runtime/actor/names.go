package actor

import (
	"context"
	"fmt"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

// A registry maps names to this node's actors. It is guarded by the system's lock.
type registry struct {
	sys     *System
	holders map[string]holder
	vacant  map[string]int // the names of ended actors that a supervisor may restart
	changed sched.Cond     // a name is taken, or no longer vacant
}

// A holder is the actor that has a name.
type holder struct {
	id       ID
	typeName string
}

// Lookup returns the actor that is [Named] name on the node at addr, or on this
// node if addr is empty. It fails with [ErrNoActor] or [ErrWrongType], or as a call does.
// While a supervisor is restarting the actor, Lookup waits for the new one.
func Lookup[M any](ctx context.Context, s *System, addr, name string) (Ref[M], error) {
	k, err := kindOf[M]()
	if err != nil {
		return Ref[M]{}, err
	}
	h, err := s.names.lookup(ctx, addr, name)
	switch {
	case err != nil:
	case h.id == ID{}:
		err = ErrNoActor
	case h.typeName != k.name:
		err = fmt.Errorf("%w: %s, not %s", ErrWrongType, h.typeName, k.name)
	default:
		return Ref[M]{h.id}, nil
	}
	return Ref[M]{}, fmt.Errorf("look up %q: %w", name, err)
}

func (r *registry) lookup(ctx context.Context, addr, name string) (holder, error) {
	s := r.sys
	if addr == "" {
		id, typeName, _, err := r.Lookup(ctx, name)
		return holder{ID(id), typeName}, err
	}
	peer := s.node.Peer(addr)
	id, typeName, at, err := protocol.NewPostClient(peer).Lookup(ctx, name)
	if err != nil {
		return holder{}, err
	}
	node := peer.Member().Incarnation
	s.mu.Lock()
	defer s.mu.Unlock()
	s.places.learnAddr(node, addr)
	s.places.relocate(ID(id).key(), at)
	return holder{ID(id), typeName}, nil
}

// Lookup answers a lookup of a name on this node.
func (r *registry) Lookup(ctx context.Context, name string) (protocol.ID, string, protocol.Place, error) {
	s := r.sys
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := r.awaitRestart(ctx, name); err != nil {
		return protocol.ID{}, "", protocol.Place{}, err
	}
	h := r.holders[name]
	return protocol.ID(h.id), h.typeName, s.places.known(h.id.key()), nil
}

// The rest of this file needs the system's lock.

// starting marks the context of a child's Start, which must not wait for its own supervisor.
type starting struct{}

// awaitRestart waits while name is vacant, up to the stall limit.
func (r *registry) awaitRestart(ctx context.Context, name string) error {
	vacant := func() bool { return r.vacant[name] > 0 && r.holders[name] == holder{} }
	if !vacant() || ctx.Value(starting{}) != nil {
		return nil
	}
	limited, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), stallLimit)
	defer cancel()
	for vacant() {
		if r.changed.Wait(limited, &r.sys.mu, "an actor to restart") != nil {
			return ctx.Err()
		}
	}
	return nil
}

// vacate makes Lookup wait for the names of an ended actor and of its ended children,
// until its supervisor has restarted it or given up.
func (c *cell) vacate() {
	s := c.sys
	for _, t := range sortedTies(c.watching) {
		if t.tie != protocol.Parent || s.closed {
			continue
		}
		if c.name != "" {
			s.names.addVacancy(c.name)
			c.vacancies = append(c.vacancies, c.name)
		}
		if parent := s.cells.get(t.key); parent != nil {
			parent.vacancies, c.vacancies = append(parent.vacancies, c.vacancies...), nil
		} else if len(c.vacancies) > 0 {
			// A supervisor on another node does not say what it decides.
			s.after(s.patience, c.dropVacancies)
		}
		return
	}
	c.dropVacancies()
}

func (c *cell) dropVacancies() {
	for _, name := range c.vacancies {
		c.sys.names.dropVacancy(name)
	}
	c.vacancies = nil
}

func (r *registry) addVacancy(name string) { r.vacant[name]++ }

func (r *registry) dropVacancy(name string) {
	if r.vacant[name]--; r.vacant[name] == 0 {
		delete(r.vacant, name)
		r.changed.Broadcast()
	}
}

// get returns the zero holder for a name that is free.
func (r *registry) get(name string) holder { return r.holders[name] }

// take gives c the name that it has asked for, if any.
func (r *registry) take(c *cell) {
	if c.name == "" {
		return
	}
	r.holders[c.name] = holder{c.id, c.kind.label().name}
	if r.vacant[c.name] > 0 {
		r.changed.Broadcast()
	}
}

func (r *registry) drop(name string, k key) {
	if name != "" && r.holders[name].id.key() == k {
		delete(r.holders, name)
	}
}
