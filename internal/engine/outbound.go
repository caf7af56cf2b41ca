package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/compress"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/status"
)

// What a peer may make a connection remember.
const maxDeclared, maxWindows = 32 << 20, 1 << 16

// calling is the part of a connection that makes calls.
type calling struct {
	nextID        uint64
	calls         mux.Table[Call]
	methods       map[*desc.Method]*outMethod
	lastMethod    *outMethod
	routes        map[string]uint64 // the peer's queue for each service
	windows       map[uint64]*window
	posted        int // bytes of replies that wait for their callbacks
	pausedMethods int
	inflating     compress.Queue // large replies; it has its own lock
}

// A window is the credit for requests to one of the peer's queues; see mux.WindowSize.
// A call may overdraw it, so that no message is too large to be sent.
type window struct {
	number     uint64
	size, used int
	waiting    sendQueue
	stuck      bool // the queue's loop is; set in its even window
}

func (w *window) isOpen() bool { return w.used < w.size && w.waiting.calls.Front() == nil }

// An outMethod is a method as this connection's calls name it.
type outMethod struct {
	method        *desc.Method
	number        uint64
	ordered, bulk *window
	paused        bool
}

func (m *outMethod) window(c *Call) *window {
	if c.unordered && c.body.Size() > frame.PartSize {
		return m.bulk
	}
	return m.ordered
}

// methodFor declares m to the peer on its first use.
func (c *conn) methodFor(m *desc.Method) *outMethod {
	if last := c.lastMethod; last != nil && last.method == m {
		return last
	}
	out := c.methods[m]
	if out == nil {
		out = &outMethod{method: m, number: uint64(len(c.methods))}
		c.methods[m] = out
		if c.upstream != nil {
			c.sizeUpstreamWindow(out)
			return out
		}
		c.aim(out, m.Service.Name)
		d := frame.Declaration{Service: m.Service.Name, Method: m.Name, Schema: m.Schema()}
		c.send(&frame.Frame{Kind: frame.Declare, Method: out.number, Payload: d.Encode()})
	}
	c.lastMethod = out
	return out
}

func (c *conn) aim(out *outMethod, service string) {
	queue := c.routes[service]
	out.ordered, out.bulk = c.window(2*queue), c.window(2*queue+1)
}

func (c *conn) window(number uint64) *window {
	w := c.windows[number]
	if w == nil {
		w = &window{number: number, size: mux.WindowSize(number, c.theirs.Budget)}
		c.windows[number] = w
	}
	return w
}

func (c *conn) sortedWindows() []*window {
	return slices.SortedFunc(maps.Values(c.windows), func(a, b *window) int { return cmp.Compare(a.number, b.number) })
}

func (c *conn) onRoute(f *frame.Frame) error {
	r, err := frame.ReadRoute(f.Payload)
	if err != nil {
		return err
	}
	return c.learnRoute(r)
}

func (c *conn) learnRoute(r frame.ServiceRoute) error {
	if r.Queue >= maxWindows/2 {
		return frame.ErrMalformed
	}
	c.routes[r.Service] = r.Queue
	for m, out := range c.methods {
		if m.Service.Name == r.Service {
			c.aim(out, r.Service)
		}
	}
	return c.remember(len(r.Service))
}

// remember bounds the names and schemas that the peer can make this side keep.
func (c *conn) remember(size int) error {
	if c.declared += size + mux.CallOverhead; c.declared > maxDeclared {
		return errors.New("the peer has declared too many services and methods")
	}
	return nil
}

// check refuses here what the peer would refuse there.
func (c *conn) check(call *Call) *status.Error {
	var err *status.Error
	switch size := call.body.Size(); {
	case size > c.theirs.MaxMessage:
		err = status.OverLimit("the request of "+call.method.FullName(), size, c.theirs.MaxMessage, "receiver")
	case len(call.metadata) > c.theirs.MaxMetadata:
		err = status.OverLimit("the metadata", len(call.metadata), c.theirs.MaxMetadata, "receiver")
	default:
		return nil
	}
	err.Unstarted = true
	return err
}

// place sends or queues a call that had to wait for this connection.
func (c *conn) place(call *Call) {
	out := c.methodFor(call.method)
	if w := out.window(call); w.isOpen() {
		c.release(call, w, 0)
	} else {
		w.waiting.push(call)
	}
}

// release sends a call that has been in a queue.
func (c *conn) release(call *Call, w *window, flags uint64) {
	if err := c.check(call); err != nil {
		c.lock.finish(call, err)
		return
	}
	c.commit(call, c.methodFor(call.method), w, flags)
}

// commit puts the call on the wire. From here on it may have started.
func (c *conn) commit(call *Call, out *outMethod, w *window, flags uint64) {
	var f frame.Frame // a literal would be built aside, and copied
	f.Kind, f.ID, f.Method, f.Window, f.Flags, f.Metadata = frame.Call, c.nextID, out.number, w.number, flags, call.metadata
	if c.lock.queued > 0 {
		f.Flags |= frame.Contended
	}
	if call.avoidsStuck {
		f.Flags |= frame.Movable
	}
	if !call.deadline.IsZero() {
		left := time.Until(call.deadline)
		if left <= 0 {
			c.lock.finish(call, status.Refusal(status.DeadlineExceeded, "the deadline passed before the call could be sent"))
			return
		}
		f.Timeout = uint64((left-1)/time.Microsecond) + 1
	}
	if c.upstream != nil {
		c.commitUpstream(call, w)
		return
	}
	c.nextID += 2
	w.used += call.cost()
	call.conn, call.id, call.state = c, f.ID, callSent
	c.calls.Add(f.ID, call)
	c.noteLoad()
	if call.compress && c.inflates() {
		call.body = call.body.Shrink()
		f.Flags, f.Inflated = f.Flags|frame.Compress, uint64(call.body.InflatedSize())
	}
	if body := call.body; body.Size() <= frame.PartSize {
		f.Payload = body.Data()
		c.sendAs(&f, call.sharers <= 1) // a broadcast has other members to get on with
		call.reply = body.Recycle()
	} else {
		f.Size = uint64(body.Size())
		c.send(&f)
		c.sendLarge(frame.Frame{Kind: frame.Body, ID: f.ID}, body, call.weight())
	}
	call.body = nil
	if call.stream != nil {
		call.stream.attach(c, f.ID)
	}
}

// settle finishes a call that was sent.
func (c *conn) settle(call *Call, err *status.Error) {
	if call.upstream != nil {
		call.upstream.detach()
	}
	c.calls.Remove(call.id)
	c.dropInput(call.id)
	c.bulk.Drop(call.id)
	c.lock.finish(call, err)
	c.advanceDrain()
}

func (c *conn) onReply(f *frame.Frame) error {
	call := c.calls.Get(f.ID)
	if call == nil {
		return nil // it was abandoned
	}
	var (
		failed *status.Error
		err    error
	)
	if call.reply, err = c.finishMessage(f, call.reply); err != nil {
		return err
	}
	if f.Metadata != nil {
		call.replyMetadata = slices.Clone(f.Metadata)
	}
	if f.Status != nil {
		failed = status.Decode(f.Status)
	}
	if f.Flags&frame.Unread != 0 && (call.method.Shape == desc.ServerStream || call.method.Shape == desc.BidiStream) {
		call.stream.carrier.hasLeftovers = true
	}
	c.settle(call, failed)
	return nil
}

// retire stops new calls on c. Those that wait for credit move, in order, to
// the dialer's next connection.
func (c *conn) retire(why *status.Error, trouble bool) {
	if c.refusal != nil {
		c.evict(why, trouble) // callbacks may be left
		return
	}
	c.refusal = why
	c.caller.health.Store(troubled)
	if p := c.dialer; p != nil && p.conn == c {
		p.conn, p.retiring = nil, c
		if p.health.Store(untried); trouble {
			p.health.Store(troubled)
		}
	}
	c.evict(why, trouble)
}

// evict empties the send queues of a retired connection, but for callbacks through Caller.
func (c *conn) evict(why *status.Error, trouble bool) {
	for _, w := range c.sortedWindows() {
		for call := range w.waiting.calls.All() {
			if call.peer.bound && c.takesCallback(call) {
				continue
			}
			w.waiting.remove(call)
			if call.peer.bound || call.movable && trouble || c.node.closed.Load() || call.peer.retiring != c {
				c.lock.finish(call, why)
			} else {
				call.peer.backlog.push(call)
			}
		}
	}
	c.lock.room.Broadcast()
}

// allowRedial is called once no call on c can start after one on a new connection.
func (c *conn) allowRedial() {
	if p := c.dialer; p != nil && p.retiring == c {
		p.retiring = nil
		p.dialIfNeeded()
	}
}
