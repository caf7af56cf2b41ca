package actor

import (
	"context"
	"fmt"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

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
	h, err := s.lookup(ctx, addr, name)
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

func (s *System) lookup(ctx context.Context, addr, name string) (holder, error) {
	if addr == "" {
		id, typeName, _, err := post{s}.Lookup(ctx, name)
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
	s.learnAddr(node, addr)
	s.relocate(ID(id).key(), at)
	return holder{ID(id), typeName}, nil
}

func (s post) Lookup(ctx context.Context, name string) (protocol.ID, string, protocol.Place, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.awaitRestart(ctx, name); err != nil {
		return protocol.ID{}, "", protocol.Place{}, err
	}
	h := s.names[name]
	return protocol.ID(h.id), h.typeName, s.places[h.id.key()].Place, nil
}

// The rest of this file needs the system's lock.

// starting marks the context of a child's Start, which must not wait for its own supervisor.
type starting struct{}

// awaitRestart waits while name is vacant, up to the stall limit.
func (s *System) awaitRestart(ctx context.Context, name string) error {
	vacant := func() bool { return s.vacant[name] > 0 && s.names[name] == holder{} }
	if !vacant() || ctx.Value(starting{}) != nil {
		return nil
	}
	limited, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), stallLimit)
	defer cancel()
	for vacant() {
		if s.renamed.Wait(limited, &s.mu, "an actor to restart") != nil {
			return ctx.Err()
		}
	}
	return nil
}

// vacate leaves the names of an ended actor, and of its ended children, with its supervisor.
func (c *cell) vacate() {
	s := c.sys
	for _, t := range sortedTies(c.watching) {
		if t.tie != protocol.Parent || s.closed {
			continue
		}
		if c.name != "" {
			s.vacant[c.name]++
			c.vacancies = append(c.vacancies, c.name)
		}
		if parent := s.cells[t.key]; parent != nil {
			parent.vacancies, c.vacancies = append(parent.vacancies, c.vacancies...), nil
		} else if len(c.vacancies) > 0 {
			// A supervisor on another node does not say what it decides.
			sched.CurrentHost().AfterFunc(s.patience, func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				c.dropVacancies()
			})
		}
		return
	}
	c.dropVacancies()
}

func (c *cell) dropVacancies() {
	s := c.sys
	for _, name := range c.vacancies {
		if s.vacant[name]--; s.vacant[name] == 0 {
			delete(s.vacant, name)
		}
	}
	if len(c.vacancies) > 0 {
		c.vacancies = nil
		s.renamed.Broadcast()
	}
}

func (s *System) dropName(name string, k key) {
	if name != "" && s.names[name].id.key() == k {
		delete(s.names, name)
	}
}
