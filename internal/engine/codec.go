package engine

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A Message is one of a method's messages.
//
// It has functions and no methods, and those do little themselves: Go compiles
// every method of a generic type for every type argument in a user's package.
type Message[T any] struct {
	codec wire.Codec[T]
	info  messageInfo
}

// A Role is the part that a message plays in its method, in the words of an error.
type Role string

// The roles.
const (
	Request      Role = "the request"
	RequestItem  Role = "a request item"
	Response     Role = "the response"
	ResponseItem Role = "a response item"
)

type messageInfo struct {
	name string // for errors
	// fromServer makes a message that cannot be encoded or decoded the server's fault.
	fromServer bool
	// lastSize picks the buffer for the next one.
	lastSize   atomic.Int64
	asyncCalls sync.Pool
}

// Describe sets up a message, which plays the given role in method.
func Describe[T any](m *Message[T], role Role, method *Method, codec wire.Codec[T]) {
	m.codec, m.info.name = codec, string(role)+" of "+method.fullName
	m.info.fromServer = role == Response || role == ResponseItem
}

// invalid is the code for a message that cannot be encoded or decoded.
func (m *messageInfo) invalid() Code {
	if m.fromServer {
		return Internal
	}
	return InvalidArgument
}

// Encode returns v's encoding, or an error if it is over n's limit.
func Encode[T any](m *Message[T], n *Node, v T) (*Buffer, *Error) {
	b, options := m.info.begin(n)
	data, err := m.codec.Append(b.bytes, v, options)
	return m.info.end(n, b, data, err)
}

// encodingLimit is somewhat past the real one, so that the error can give the size.
func (n *Node) encodingLimit() int {
	return n.limits.Message + min(64<<20, math.MaxInt-n.limits.Message)
}

//go:noinline
func (m *messageInfo) begin(n *Node) (*Buffer, wire.Options) {
	return m.buffer(), wire.Options{MaxSize: n.encodingLimit(), Stable: n.host.Simulated()}
}

// buffer guesses that the next message is like the last. A large one pays for
// one allocation on that guess, however many are being encoded at once.
func (m *messageInfo) buffer() *Buffer {
	room := nextPowerOfTwo(int(m.lastSize.Load()))
	if room > partSize {
		if b := pooledBuffer(room); b != nil {
			return b
		}
		room = nextPowerOfTwo(int(m.lastSize.Swap(0)))
	}
	return newBuffer(room)
}

// unsendable explains why a message of this size, or with this error, cannot be sent.
func (m *messageInfo) unsendable(n *Node, size int, err error) (failed *Error) {
	switch limit := n.limits.Message; {
	case err == nil:
		failed = overLimit(m.name, size, limit, "sender")
	case errors.Is(err, wire.ErrTooLarge):
		failed = Errorf(ResourceExhausted, "%s has more than %d bytes, over the sender's limit of %d", m.name, n.encodingLimit(), limit)
	default:
		failed = Errorf(m.invalid(), "cannot encode %s: %w", m.name, err)
	}
	if m.fromServer {
		n.logUnsent(failed)
	}
	return failed
}

func (m *messageInfo) end(n *Node, b *Buffer, data []byte, err error) (*Buffer, *Error) {
	if err != nil || len(data) > n.limits.Message {
		b.release()
		return nil, m.unsendable(n, len(data), err)
	}
	b.bytes = data
	if size, last := int64(len(data)), m.lastSize.Load(); size > last || size < last/2 {
		m.lastSize.Store(size)
	}
	// Limits count bytes, so a small message must not hold a large buffer.
	if cap(data) > 4*len(data)+1<<minBufferBits {
		snug := bufferOf(data)
		b.release()
		return snug, nil
	}
	return b, nil
}

func decode[T any](m *Message[T], n *Node, data []byte) (v T, err error) {
	defer m.info.explain(n, &err)
	return m.codec.Decode(data, wire.Options{MaxSize: n.limits.Message})
}

// explain also turns a panic in a user's unmarshaler into an error, because it
// may run on a connection's reader.
func (m *messageInfo) explain(n *Node, err *error) {
	switch cause := recover(); {
	case cause != nil:
		n.logPanic("decoding "+m.name, cause)
		*err = Errorf(Internal, "decoding %s panicked", m.name)
	case *err == nil:
	case errors.Is(*err, wire.ErrTooLarge):
		*err = Errorf(ResourceExhausted, "cannot decode %s: %w", m.name, *err)
	default:
		*err = Errorf(m.invalid(), "cannot decode %s: %w", m.name, *err)
	}
}

// Result returns the outcome of the finished call c, whose reply is an m.
func Result[T any](m *Message[T], c *Call) (v T, err error) {
	if err = c.error(); err == nil {
		v, err = decode(m, c.node, c.reply.data())
	}
	c.reply.release()
	c.reply = nil
	return v, err
}

// Accept decodes in's request. From then on the call counts as started.
func Accept[T any](m *Message[T], in *Inbound) (T, error) {
	v, err := decode(m, in.conn.node, in.request)
	in.accept(err == nil)
	return v, err
}

// Answer turns a handler's results into its reply.
func Answer[T any](m *Message[T], in *Inbound, v T, err error) (*Buffer, error) {
	if err != nil {
		return nil, err
	}
	in.awaitRoom()
	reply, failed := Encode(m, in.conn.node, v)
	if failed != nil {
		return nil, failed
	}
	in.noteReply(reply)
	return reply, nil
}
