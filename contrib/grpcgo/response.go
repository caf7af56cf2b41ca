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
	// flowing says that the header has gone and the call has not ended, so a message needs no lock.
	flowing atomic.Bool

	mu              sync.Mutex
	header, trailer metadata.MD
	headerSent      bool
	// reply is the one response of a method that does not stream them. An empty one may be nil.
	reply   *buffer.Buffer
	replied bool
	// failure is the first error in sending or receiving. It is the outcome, whatever the handler returns.
	failure error
	// ended is set by a failure or by the handler's return, after which nothing is added.
	ended bool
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
	switch {
	case first && err != nil:
		return c.fail(err)
	case first:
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
	kept := !c.replied && !c.ended
	if kept {
		c.reply, c.replied = reply, true
	}
	c.mu.Unlock()
	if !kept {
		reply.Release()
		return c.fail(errTwoResponse)
	}
	return nil
}

// fail makes err the call's outcome. As on grpc-go, a stream's caller hears of it at once, and the handler's context ends.
func (c *serverCall) fail(err error) error {
	if first, _ := c.seal(err); first && c.stream != nil {
		engine.FailStream(c.handler, err)
	}
	c.handler.Cancel()
	return err
}

func (c *serverCall) failed() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// seal ends the response, unless it has ended, and gives the engine the metadata that is left. Failure may be nil.
func (c *serverCall) seal(failure error) (first bool, unsent error) {
	c.mu.Lock()
	if c.ended {
		c.mu.Unlock()
		return false, nil
	}
	c.ended, c.failure = true, cmp.Or(c.failure, failure)
	c.flowing.Store(false)
	lateHeader := !c.headerSent && c.header != nil
	if lateHeader {
		unsent = c.flushHeader()
	}
	if c.trailer != nil && unsent == nil {
		unsent = c.add(c.trailer)
	}
	c.mu.Unlock()
	if lateHeader {
		c.reportHeader()
	}
	return true, unsent
}

// end turns what the handler has returned into the call's outcome.
func (c *serverCall) end(returned error) (*buffer.Buffer, error) {
	_, unsent := c.seal(nil) // after which the fields do not change
	err := cmp.Or(c.failure, returned, unsent)
	if err == nil && !c.replied && !c.method.serverStreams {
		err = errNoResponse
	}
	if err != nil {
		c.reply.Release()
		return nil, err
	}
	return c.reply, nil
}
