package actor

import (
	"context"
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A Behaviour is an actor's function that keeps all that it must remember in a
// state S, which is a message. Its actors can be started on another node, saved and moved.
type Behaviour[M, S any] struct {
	name  string
	state wire.Codec[S]
	run   func(context.Context, *Self[M], *S) error
}

// Define returns a behaviour. The name stands for it between nodes and in saved actors.
//
// A stack cannot travel. After a move or a restore, run is called afresh with the
// state as it was in the last [Self.Receive], [Self.ReceiveWithin] or Select with
// [Self.OnReceive], so the state must be complete whenever it calls those.
// Selective receives are never interrupted.
func Define[M, S any](name string, state wire.Codec[S], run func(ctx context.Context, self *Self[M], state *S) error) *Behaviour[M, S] {
	return &Behaviour[M, S]{name, state, run}
}

// Register lets other nodes spawn the behaviour in s, and move its actors there.
// It panics if s has another behaviour of that name.
func (b *Behaviour[M, S]) Register(s *System) { s.host.register(b.name, b) }

// Spawn starts an actor on this node, with a copy of state.
func (b *Behaviour[M, S]) Spawn(s *System, state S, options ...SpawnOption) (Ref[M], error) {
	settings := settingsOf(options)
	image, err := b.describe(state, settings)
	if err != nil {
		return Ref[M]{}, err
	}
	r, err := b.revive(s, image)
	if err != nil {
		return Ref[M]{}, err
	}
	r.loop = settings.loop
	id, err := s.cells.launch(r.cell, r.run)
	return Ref[M]{id}, err
}

// SpawnOn starts an actor on the node at addr, which has registered the behaviour.
// If the connection fails during the call, the actor may have started all the same;
// a [Named] one can then be looked up.
func (b *Behaviour[M, S]) SpawnOn(ctx context.Context, s *System, addr string, state S, options ...SpawnOption) (Ref[M], error) {
	if addr == "" {
		return b.Spawn(s, state, options...)
	}
	settings := settingsOf(options)
	if settings.loop != nil {
		return Ref[M]{}, errors.New("actor: On cannot choose a loop of another node")
	}
	image, err := b.describe(state, settings)
	if err != nil {
		return Ref[M]{}, err
	}
	id, refusal, err := protocol.NewHostClient(s.node.Peer(addr)).Spawn(ctx, image)
	if err = errors.Join(err, errorOf(refusal)); err != nil {
		return Ref[M]{}, fmt.Errorf("spawn %q on %s: %w", b.name, addr, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.places.learnAddr(id.Home.Incarnation, addr)
	return Ref[M]{ID(id)}, nil
}

// describe returns the image of an actor that has no ID or mail.
func (b *Behaviour[M, S]) describe(state S, settings settings) (protocol.Image, error) {
	k, err := kindOf[M]()
	if err != nil {
		return protocol.Image{}, err
	}
	data, err := b.state.Marshal(state)
	if err != nil {
		return protocol.Image{}, fmt.Errorf("the state of %q: %w", b.name, err)
	}
	return protocol.Image{Behaviour: b.name, Type: k.name, State: data, Name: settings.name, Capacity: settings.capacity, Refuse: settings.refuse}, nil
}

// A reviver is a *Behaviour, whatever its types of message and state.
type reviver interface {
	revive(*System, protocol.Image) (revival, error)
}

// A revival is an actor that has been made from an image, and has yet to start.
type revival struct {
	*cell
	run     func(context.Context) error
	watched []protocol.Watched
}

func (b *Behaviour[M, S]) revive(s *System, image protocol.Image) (revival, error) {
	k, err := kindOf[M]()
	if err != nil {
		return revival{}, err
	}
	if image.Behaviour != b.name {
		return revival{}, fmt.Errorf("the actor has the behaviour %q, not %q", image.Behaviour, b.name)
	}
	if image.Type != k.name {
		return revival{}, fmt.Errorf("%w: %s, not %s", ErrWrongType, image.Type, k.name)
	}
	state, err := b.state.Unmarshal(image.State)
	if err != nil {
		return revival{}, fmt.Errorf("the state of %q: %w", b.name, err)
	}
	self := newSelf(s, k, settings{name: image.Name, capacity: image.Capacity, refuse: image.Refuse})
	self.id = ID(image.Actor)
	self.key = self.id.key()
	if err := self.decodeMail(image.Mail); err != nil {
		return revival{}, fmt.Errorf("the mailbox of %q: %w", b.name, err)
	}
	self.image = func() (protocol.Image, error) {
		image, err := b.describe(state, self.settings)
		if err == nil {
			image.Mail, err = self.encodeMail()
		}
		return image, err
	}
	return revival{&self.cell, func(ctx context.Context) error { return b.run(ctx, self, &state) }, image.Watching}, nil
}

// admit adds the actor to this node, frozen until resume. It needs the system's lock.
func (r revival) admit(at protocol.Place) error {
	s := r.sys
	if s.cells.get(r.key) != nil {
		return ErrRunning
	}
	r.frozen, r.behindOutbox = true, s.outboxes.has(r.key)
	if err := s.cells.admit(r.cell); err != nil {
		return err
	}
	s.places.set(r.key, placeEntry{Place: at})
	return nil
}

// resume starts an actor that has been admitted. It needs the system's lock.
func (r revival) resume() {
	s := r.sys
	r.start(r.run)
	r.thaw()
	s.inbound.announce(protocol.Notice{News: protocol.Arrived, Actor: r.key, Place: s.places.known(r.key)})
	s.places.follow(r.key)
	for _, w := range r.watched {
		r.watch(ID(w.Actor), w.Tie)
	}
}

// decodeMail fills the mailbox of a cell that nobody else knows yet.
func (c *cell) decodeMail(mail []byte) error {
	for len(mail) > 0 {
		r, rest, ok := cutRecord(mail)
		if !ok {
			return errMalformed
		}
		if mail = rest; r.form != formDown {
			if err := c.box.add(r.body); err != nil {
				return err
			}
			continue
		}
		down, err := protocol.DownCodec().Unmarshal(r.body)
		if err != nil {
			return err
		}
		c.box.addDown(downOf(down))
	}
	return nil
}
