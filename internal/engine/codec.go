package engine

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

const sizingSlack = 64 << 20

// A Message is one of a method's messages: its codec, and its name in errors.
type Message[T any] struct {
	Codec wire.Codec[T]
	Name  string
	// lastSize picks the buffer for the next one.
	lastSize   atomic.Int64
	asyncCalls sync.Pool
}

// Encode returns v's encoding, or an error if it is over n's limit.
func (m *Message[T]) Encode(n *Node, v T) (*Buffer, error) {
	last := int(m.lastSize.Load())
	b := newBuffer(last)
	// Encoding runs on somewhat past the limit, so that the error can give the size.
	limit := n.limits.Message
	options := wire.Options{MaxSize: limit + min(sizingSlack, math.MaxInt-limit), Stable: n.host.Simulated()}
	data, err := m.Codec.Append(b.bytes, v, options)
	switch {
	case err == nil && len(data) <= limit:
	case errors.Is(err, wire.ErrTooLarge):
		err = Errorf(ResourceExhausted, "%s has more than %d bytes, over the sender's limit of %d", m.Name, options.MaxSize, limit)
	case err != nil:
		err = Errorf(InvalidArgument, "cannot encode %s: %w", m.Name, err)
	default:
		err = overLimit(m.Name, len(data), limit, "sender")
	}
	if err != nil {
		b.release()
		return nil, err
	}
	b.bytes = data
	if size := len(data); size > last || size < last/2 {
		m.lastSize.Store(int64(size))
	}
	// Limits count bytes, so a small message must not hold a large buffer.
	if cap(data) > 4*len(data)+1<<minBufferBits {
		defer b.release()
		return bufferOf(data), nil
	}
	return b, nil
}

// take decodes b and releases it.
func (m *Message[T]) take(n *Node, b *Buffer) (T, error) {
	v, err := m.decode(n, b.data())
	b.release()
	return v, err
}

// decode turns a panic in a user's unmarshaler into an error,
// because it may run on a connection's reader.
func (m *Message[T]) decode(n *Node, data []byte) (v T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			n.logPanic("decoding "+m.Name, cause)
			err = Errorf(Internal, "decoding %s panicked", m.Name)
		}
	}()
	v, err = m.Codec.Decode(data, wire.Options{MaxSize: n.limits.Message})
	if err != nil {
		code := InvalidArgument
		if errors.Is(err, wire.ErrTooLarge) {
			code = ResourceExhausted
		}
		return v, Errorf(code, "cannot decode %s: %w", m.Name, err)
	}
	return v, nil
}

// Result returns the outcome of the finished call c, whose reply is an m.
func (m *Message[T]) Result(c *Call) (T, error) {
	reply := c.reply
	c.reply = nil
	if c.err != nil {
		reply.release()
		var zero T
		return zero, c.err
	}
	return m.take(c.node, reply)
}

// Accept decodes in's request. From then on the call counts as started.
func (m *Message[T]) Accept(in *Inbound) (T, error) {
	v, err := m.decode(in.conn.node, in.request)
	in.dropRequest()
	if err == nil {
		in.accept()
	}
	return v, err
}

// Answer turns a handler's results into its reply.
func (m *Message[T]) Answer(in *Inbound, v T, err error) (*Buffer, error) {
	if err != nil {
		return nil, err
	}
	in.awaitRoom()
	return m.Encode(in.conn.node, v)
}
