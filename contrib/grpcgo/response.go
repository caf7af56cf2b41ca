package grpcgo

import (
	"cmp"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/engine"
)

// response is the part of a serverCall that any goroutine may add to.
type response struct {
	// flowing says that items can be sent with no more ado.
	flowing atomic.Bool

	mu              sync.Mutex
	header, trailer metadata.MD
	headerSent      bool
	reply           *buffer.Buffer // unless the server streams
	// failure is the first error in sending or receiving. It is the outcome, whatever the handler returns.
	failure error
	ended   bool
}

var (
	errHeaderSent  = status.Error(codes.Internal, "transport: SendHeader called multiple times")
	errEnded       = status.Error(codes.Canceled, "the handler has returned")
	errNoResponse  = status.Error(codes.Internal, "cardinality violation: received no response message from non-server-streaming RPC")
	errTwoResponse = status.Error(codes.Internal, "cardinality violation: expected <EOF> for non server-streaming RPCs, but received another message")
)

// SetHeader implements grpc.ServerStream.
func (c *serverCall) SetHeader(md metadata.MD) error {
	if len(md) == 0 {
		return nil
	}
	if err := validate(md); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.headerSent || c.ended {
		return errHeaderSent
	}
	c.header = metadata.Join(c.header, md)
	return nil
}

// SendHeader implements grpc.ServerStream.
func (c *serverCall) SendHeader(md metadata.MD) error {
	if err := c.SetHeader(md); err != nil {
		return err
	}
	return c.sendHeader(true)
}

// begin comes before each message.
func (c *serverCall) begin() error {
	if c.flowing.Load() {
		return nil
	}
	return c.sendHeader(false)
}

// sendHeader sends an empty header only if asked to. Otherwise the first message stands for it.
func (c *serverCall) sendHeader(asked bool) (err error) {
	c.mu.Lock()
	first := false
	switch {
	case asked && (c.headerSent || c.ended):
		err = errHeaderSent
	case c.failure != nil || c.ended:
		err = cmp.Or(c.failure, errEnded)
	case !c.headerSent:
		if c.headerSent, first = true, true; asked || c.header != nil {
			c.failure = c.flushHeader()
		}
		err = c.failure
		c.flowing.Store(err == nil)
	}
	c.mu.Unlock()
	if first && err == nil {
		c.reportHeader()
	}
	return err
}

func (c *serverCall) reportHeader() {
	if handlers := c.registrar.settings.stats; handlers.any() {
		handlers.tell(c.ctx, &stats.OutHeader{Header: c.header.Copy()})
	}
}

func (c *serverCall) flushHeader() error {
	if err := c.add(c.header); err != nil {
		return err
	}
	return toStatus(engine.SendHeader(c.handler))
}

func (c *serverCall) add(md metadata.MD) (err error) {
	(&outgoing{md: md}).each(c.registrar.node.Host().Simulated(), func(key, value string) {
		if err == nil && !isReserved(key) {
			err = c.handler.AddReplyMetadata(key, value)
		}
	})
	return toStatus(err)
}

// SetTrailer implements grpc.ServerStream.
func (c *serverCall) SetTrailer(md metadata.MD) { _ = c.setTrailer(md) }

func (c *serverCall) setTrailer(md metadata.MD) error {
	if len(md) == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return errHeaderSent
	}
	c.trailer = metadata.Join(c.trailer, md)
	return nil
}

// keepReply holds a method's one response until its handler returns.
func (c *serverCall) keepReply(reply *buffer.Buffer) error {
	c.mu.Lock()
	kept := c.reply == nil && !c.ended
	if kept {
		c.reply = reply
	}
	c.mu.Unlock()
	if !kept {
		reply.Release()
		return c.fail(errTwoResponse)
	}
	return nil
}

// fail settles the call's outcome, and ends its context so that the handler returns.
func (c *serverCall) fail(err error) error {
	c.mu.Lock()
	c.failure = cmp.Or(c.failure, err)
	c.flowing.Store(false)
	c.mu.Unlock()
	c.handler.Cancel()
	return err
}

func (c *serverCall) failed() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// end turns what the handler has returned into the call's outcome.
func (c *serverCall) end(returned error) (*buffer.Buffer, error) {
	c.mu.Lock()
	var unsent error
	lateHeader := !c.headerSent && c.header != nil
	if lateHeader {
		unsent = c.flushHeader()
	}
	if c.trailer != nil && c.failure == nil && unsent == nil {
		unsent = c.add(c.trailer)
	}
	reply, err := c.reply, cmp.Or(c.failure, returned, unsent)
	c.reply, c.ended = nil, true
	c.flowing.Store(false)
	c.mu.Unlock()
	if lateHeader {
		c.reportHeader()
	}
	if err == nil && reply == nil && !c.method.serverStreams {
		err = errNoResponse
	}
	if err != nil {
		reply.Release()
		return nil, err
	}
	return reply, nil
}
