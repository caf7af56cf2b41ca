package actor

import (
	"context"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

// A holder is the actor that has a name.
type holder struct {
	id       ID
	typeName string
}

// Lookup returns the actor that is [Named] name on the node at addr, or on this
// node if addr is empty. It fails with [ErrNoActor] or [ErrWrongType], or as a call does.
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

func (s post) Lookup(_ context.Context, name string) (protocol.ID, string, protocol.Place, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.names[name]
	return protocol.ID(h.id), h.typeName, s.places[h.id.key()].Place, nil
}

// dropName needs the system's lock.
func (s *System) dropName(name string, k key) {
	if name != "" && s.names[name].id.key() == k {
		delete(s.names, name)
	}
}
