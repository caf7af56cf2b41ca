package actor

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A saved actor is this line, a protocol.Image, and the big-endian IEEE CRC-32 of both.
const (
	savedPrefix = "rpcgen actor "
	savedHeader = savedPrefix + "1\n"
)

// Save suspends an actor of this node that has a [Behaviour], and returns its state,
// mailbox, name, links and monitors as bytes that every later release can restore.
//
// The actor has not ended: messages to it wait, with their senders, until
// [Behaviour.Restore] or [System.Stop]. After an error it just goes on.
func (s *System) Save(ctx context.Context, id ID) ([]byte, error) {
	data, err := s.runErrand(ctx, id.key(), func(ctx context.Context, c *cell) ([]byte, error) { return c.save(ctx) })
	if errors.Is(err, errRerouted) {
		err = fmt.Errorf("%w on this node", ErrNoActor)
	}
	if err != nil {
		return nil, fmt.Errorf("save %v: %w", id, err)
	}
	return data, nil
}

func (c *cell) save(ctx context.Context) ([]byte, error) {
	ctx, cancel := c.untilStopped(ctx)
	defer cancel()
	image, err := c.freeze(ctx)
	if err != nil {
		return nil, err
	}
	body, err := protocol.ImageCodec().Marshal(image)
	c.sys.mu.Lock()
	defer c.sys.mu.Unlock()
	if err = errors.Join(err, c.stopReason()); err != nil {
		c.thaw()
		return nil, err
	}
	c.saved = true
	c.interrupt(ErrMoved)
	c.box.discard(nil)
	c.dropErrands()
	for _, t := range sortedTies(c.watching) {
		c.forget(t)
	}
	data := append([]byte(savedHeader), body...)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

func readImage(data []byte) (protocol.Image, error) {
	end := len(data) - crc32.Size
	switch {
	case !bytes.HasPrefix(data, []byte(savedPrefix)):
		return protocol.Image{}, errors.New("this is not a saved actor")
	case end < len(savedHeader) || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]):
		return protocol.Image{}, errors.New("the saved actor is damaged or cut short")
	case !bytes.HasPrefix(data, []byte(savedHeader)):
		return protocol.Image{}, errors.New("the actor was saved in the format of a later release")
	}
	return protocol.ImageCodec().Unmarshal(data[len(savedHeader):end])
}

// Restore starts in s the actor that [System.Save] returned, on any node and at any
// later time. It has its old ID, and gets the messages that have been waiting.
//
// Restore fails if the actor is running, as far as the nodes that it has been on can
// say. One that cannot be reached is taken to have ended.
func (b *Behaviour[M, S]) Restore(ctx context.Context, s *System, data []byte) (Ref[M], error) {
	image, err := readImage(data)
	var r revival
	if err == nil {
		r, err = b.revive(s, image)
	}
	if err == nil {
		err = r.restore(ctx, image.At)
	}
	if err != nil {
		return Ref[M]{}, fmt.Errorf("restore %q: %w", b.name, err)
	}
	return Ref[M]{r.id}, nil
}

func (r revival) restore(ctx context.Context, saved protocol.Place) error {
	s := r.sys
	s.mu.Lock()
	before, known := s.places[r.key]
	if before.Stamp > saved.Stamp {
		saved = before.Place
	}
	at, old := s.placeAfter(saved), s.cells[r.key]
	err := s.admissible(r.cell)
	if err == nil && old != nil && old.saved {
		r.watchers = old.watchers
		old.remove()
	}
	// It settles first, so that of two who restore it at once, one finds the other.
	if err == nil {
		err = s.settle(r.cell, at)
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}

	err = s.claim(ctx, r.key, saved, at)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		r.resume()
		return nil
	}
	if delete(s.places, r.key); known {
		s.places[r.key] = before
	}
	if r.key.Node == s.incarnation {
		s.relocate(r.key, saved)
	}
	s.dropName(r.name, r.key)
	r.remove()
	return err
}

// claim follows the actor from where it was saved, and has it let go.
func (s *System) claim(ctx context.Context, k key, from, at protocol.Place) error {
	for from.Node.Incarnation != s.incarnation {
		var (
			next    protocol.Place
			running bool
		)
		r := route{sys: s, node: from.Node}
		_, err := r.call(ctx, func(peer *rpc.Peer) (err error) {
			next, running, err = protocol.NewHostClient(peer).Claim(ctx, from.Node.Incarnation, k, at)
			return err
		})
		switch {
		case running:
			return fmt.Errorf("%w, on %v", errRunning, from.Node)
		case err != nil && ctx.Err() != nil, rpc.CodeOf(err) == rpc.PermissionDenied:
			return err
		case err != nil && !isFinal(err):
			s.node.Go(func(ctx context.Context) { r.claimLater(ctx, k, at) })
			return nil
		case err != nil || next.Stamp <= from.Stamp:
			return nil
		}
		from = next
	}
	return nil
}

// claimLater frees the senders that a node is holding up, if it was only cut off for a while.
func (r *route) claimLater(ctx context.Context, k key, at protocol.Place) {
	ctx, cancel := r.sys.node.UntilDraining(ctx)
	defer cancel()
	for pause := maxPause; pause < 10*offerTime && loop.Sleep(ctx, pause) == nil; pause *= 2 {
		_, err := r.call(ctx, func(peer *rpc.Peer) error {
			_, _, err := protocol.NewHostClient(peer).Claim(ctx, r.node.Incarnation, k, at)
			return err
		})
		if err == nil || isFinal(err) {
			return
		}
	}
}
