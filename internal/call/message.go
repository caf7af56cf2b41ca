package call

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/logs"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A Message is one of a method's messages.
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
func Describe[T any](m *Message[T], role Role, method *desc.Method, codec wire.Codec[T]) {
	m.codec, m.info.name = codec, string(role)+" of "+method.FullName()
	m.info.fromServer = role == Response || role == ResponseItem
	if part := slices.Index(parts, role); part >= 0 {
		method.Decode[part] = func(log *logs.Log, data []byte, maxSize int) (any, error) { return decodeWithin(m, log, data, maxSize) }
	}
}

// parts has the roles in the order of schema.Part.
var parts = []Role{Request, Response, RequestItem, ResponseItem}

// invalid is the code for a message that cannot be encoded or decoded.
func (m *messageInfo) invalid() status.Code {
	if m.fromServer {
		return status.Internal
	}
	return status.InvalidArgument
}

// Encode returns v's encoding, or an error if it is over n's limit.
func Encode[T any](m *Message[T], n *engine.Node, v T) (*buffer.Buffer, *status.Error) {
	b, options := m.info.begin(n)
	data, err := m.codec.Append(b.Bytes, v, options)
	return m.info.end(n, b, data, err)
}

// encodingLimit is somewhat past the real one, so that the error can give the size.
func encodingLimit(n *engine.Node) int {
	limit := n.MaxMessage()
	return limit + min(64<<20, math.MaxInt-limit)
}

//go:noinline
func (m *messageInfo) begin(n *engine.Node) (*buffer.Buffer, wire.Options) {
	return m.nextBuffer(), wire.Options{MaxSize: encodingLimit(n), Stable: n.Host().Simulated()}
}

// nextBuffer guesses that the next message is like the last. A large one pays for
// one allocation on that guess, however many are being encoded at once.
func (m *messageInfo) nextBuffer() *buffer.Buffer {
	size := int(m.lastSize.Load())
	if size <= frame.PartSize {
		return buffer.New(buffer.NextPowerOfTwo(size))
	}
	if b := buffer.Pooled(size); b != nil {
		return b
	}
	return buffer.New(int(m.lastSize.Swap(0)))
}

// unsendable explains why a message of this size, or with this error, cannot be sent.
func (m *messageInfo) unsendable(n *engine.Node, size int, err error) (failed *status.Error) {
	switch limit := n.MaxMessage(); {
	case err == nil:
		failed = status.OverLimit(m.name, size, limit, "sender")
	case errors.Is(err, wire.ErrTooLarge):
		failed = status.Errorf(status.ResourceExhausted, "%s has more than %d bytes, over the sender's limit of %d", m.name, encodingLimit(n), limit)
	default:
		failed = status.Errorf(m.invalid(), "cannot encode %s: %w", m.name, err)
	}
	if m.fromServer {
		n.LogUnsent(failed)
	}
	return failed
}

func (m *messageInfo) end(n *engine.Node, b *buffer.Buffer, data []byte, err error) (*buffer.Buffer, *status.Error) {
	if err != nil || len(data) > n.MaxMessage() {
		b.Release()
		return nil, m.unsendable(n, len(data), err)
	}
	b.Bytes = data
	if size, last := int64(len(data)), m.lastSize.Load(); size > last || size < last/2 {
		m.lastSize.Store(size)
	}
	// Limits count bytes, so a small message must not hold a large buffer.
	if cap(data) > 4*len(data)+buffer.MinRoom {
		snug := buffer.Of(data)
		b.Release()
		return snug, nil
	}
	return b, nil
}

func decode[T any](m *Message[T], n *engine.Node, data []byte) (T, error) {
	return decodeWithin(m, n.Log(), data, n.MaxMessage())
}

func decodeWithin[T any](m *Message[T], log *logs.Log, data []byte, maxSize int) (v T, err error) {
	defer m.info.explain(log, &err)
	return m.codec.Decode(data, wire.Options{MaxSize: maxSize})
}

// explain also turns a panic in a user's unmarshaler into an error, because it
// may run on a connection's reader.
func (m *messageInfo) explain(log *logs.Log, err *error) {
	switch cause := recover(); {
	case cause != nil:
		log.Panic("decoding "+m.name, cause)
		*err = status.Errorf(status.Internal, "decoding %s panicked", m.name)
	case *err == nil:
	case errors.Is(*err, wire.ErrTooLarge):
		*err = status.Errorf(status.ResourceExhausted, "cannot decode %s: %w", m.name, *err)
	default:
		*err = status.Errorf(m.invalid(), "cannot decode %s: %w", m.name, *err)
	}
}

// Result returns the outcome of the finished call c, whose reply is an m.
func Result[T any](m *Message[T], c *engine.Call) (v T, err error) {
	reply := c.TakeReply()
	if err = c.Err(); err == nil {
		v, err = decode(m, c.Node(), reply.Data())
	}
	reply.Release()
	return v, err
}

// Accept decodes in's request. From then on the call counts as started.
func Accept[T any](m *Message[T], in *engine.Inbound) (T, error) {
	v, err := decode(m, in.Node(), in.Request())
	in.Accept(err == nil)
	return v, err
}

// Answer turns a handler's results into its reply.
func Answer[T any](m *Message[T], in *engine.Inbound, v T, err error) (*buffer.Buffer, error) {
	if err != nil {
		return nil, err
	}
	in.AwaitRoom()
	reply, failed := Encode(m, in.Node(), v)
	if failed != nil {
		return nil, failed
	}
	return reply, nil
}

// RawCodec passes on messages that are encoded already.
var RawCodec = wire.NewCodec(
	func(dst, v []byte, _ wire.Options) ([]byte, error) { return append(dst, v...), nil },
	func(data []byte, _ wire.Options) ([]byte, error) { return slices.Clone(data), nil })

// Marshal is Encode for a message that no node sends.
func Marshal[T any](m *Message[T], v T) ([]byte, error) {
	data, err := m.codec.Marshal(v)
	if err != nil {
		return nil, status.Errorf(m.info.invalid(), "cannot encode %s: %w", m.info.name, err)
	}
	return data, nil
}

// Unmarshal undoes Marshal.
func Unmarshal[T any](m *Message[T], data []byte) (T, error) {
	v, err := m.codec.Unmarshal(data)
	if err != nil {
		return v, status.Errorf(m.info.invalid(), "cannot decode %s: %w", m.info.name, err)
	}
	return v, nil
}
