package actor

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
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
	data, err := s.cells.runCommand(ctx, id.key(), func(ctx context.Context, c *cell) ([]byte, error) { return c.save(ctx) })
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
	if err = errors.Join(err, c.control.stopReason()); err != nil {
		c.thaw()
		return nil, err
	}
	c.saved = true
	c.interrupt(ErrMoved)
	c.box.discard(nil)
	c.control.drop()
	for _, t := range sortedTies(c.watching) {
		c.suspended = append(c.suspended, c.forget(t))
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
