package engine

import (
	"slices"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/compress"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A message is compressed by whoever encoded it, and keeps both forms until it meets its connection.
// Limits, credit and the receiver's memory count it at its full size, so only the wire sees the difference.

// Compress readies the body for a route that compresses. Start does that itself, unless calls share the body.
func (r Request) Compress() {
	if r.Route.Compress && r.Body.Size() >= compress.MinSize && slices.ContainsFunc(r.Route.Members(), (*Peer).mayInflate) {
		compress.Deflate(r.Body)
	}
}

func (p *Peer) mayInflate() bool {
	p.lock.Lock()
	defer p.lock.Unlock()
	return p.conn == nil || p.conn.inflates()
}

// inflates reports whether the peer takes compressed messages. It needs no lock.
func (c *conn) inflates() bool { return c.theirs.Features&frame.FeatureCompress != 0 }

// deflate compresses a response or an item, unless the peer would refuse it. The peer's lock must not be held.
func (c *conn) deflate(message *buffer.Buffer) {
	if c.inflates() && message.Size() <= c.theirs.MaxMessage {
		compress.Deflate(message)
	}
}

// finishMessage is Assembler.Finish for a response or an item, which stays compressed if it came so.
func (c *conn) finishMessage(f *frame.Frame, spare *buffer.Buffer) (*buffer.Buffer, error) {
	message, err := c.parts.Finish(f, spare)
	if err == nil && f.Inflated != 0 {
		if err = compress.CheckSize(message.Size(), f.Inflated, c.node.limits.Message); err == nil {
			message.Inflated = int(f.Inflated)
		}
	}
	return message, err
}

// inflateRequest needs no more memory than the call has been charged.
func (in *Inbound) inflateRequest() error {
	request, err := compress.Inflate(in.request, int(in.inflated))
	if err != nil {
		return status.Errorf(status.InvalidArgument, "cannot decode the request of %s: %w", in.method().FullName(), err)
	}
	in.dropRequest()
	in.setRequest(request)
	return nil
}

// completeCompressed is complete for a compressed reply. It keeps a large one off the connection's reader.
func (c *Call) completeCompressed() {
	switch {
	case c.movable, c.loop != nil && !c.inspected:
		// An attempt's reply may not be needed, and a callback's waits for its loop as it is.
	case c.reply.Inflated <= frame.PartSize:
		c.inflateReply()
	default:
		c.countReply(1)
		c.conn.inflating.Add(c.node.host, func() {
			c.countReply(-1)
			c.inflateReply()
			c.tell()
		})
		return
	}
	c.tell()
}

// inflateReply fails the call if its reply is corrupt, or if there is no memory for it.
func (c *Call) inflateReply() {
	l, compressed := c.conn.lock, c.TakeReply()
	defer compressed.Release()
	if size := compressed.Inflated; size > frame.PartSize {
		l.Lock()
		noRoom := l.memory.Afford(size, "receiver")
		if noRoom != nil {
			l.Unlock()
			c.err = noRoom
			return
		}
		l.memory.Charge(size)
		l.Unlock()
		defer func() {
			l.Lock()
			defer l.Unlock()
			l.memory.Charge(-size)
		}()
	}
	var err error
	if c.reply, err = compress.Inflate(compressed.Bytes, compressed.Inflated); err != nil {
		c.err = status.Errorf(status.Internal, "cannot decode the response of %s: %w", c.method.FullName(), err)
	}
}
