package grpcgo

import (
	"context"
	"io"

	"google.golang.org/grpc/metadata"
)

// Header implements grpc.ClientStream. As in grpc-go, it returns nil and no error if the call ended without one.
func (s *clientStream) Header() (metadata.MD, error) {
	if header := s.awaitHeader(); header != nil {
		return header.Copy(), nil
	}
	if !s.finished.Ready() && s.answered.Ready() {
		_ = s.finish(s.outcome())
	}
	return nil, nil
}

// Trailer implements grpc.ClientStream.
func (s *clientStream) Trailer() metadata.MD {
	if !s.answered.Ready() {
		return metadata.MD{}
	}
	_, trailer := s.replyMetadata(&s.call, s.awaitHeader() != nil)
	return trailer.Copy()
}

// outcome is that of the engine's call, which has been answered.
func (s *clientStream) outcome() error {
	if err := s.call.Err(); err != nil {
		return toStatus(err)
	}
	return io.EOF
}

func (s *clientStream) awaitHeader() metadata.MD {
	if !s.header.Ready() && !s.headerClaimed.Swap(true) {
		header := s.readHeader()
		if !s.finished.Ready() {
			s.reportHeader(header)
		}
		s.header.Set(header, nil)
	}
	if s.header.Wait(context.Background(), "a stream's header") != nil {
		return nil
	}
	header, _ := s.header.Outcome()
	return header
}

// readHeader waits for the first sign of the response.
func (s *clientStream) readHeader() metadata.MD {
	if !s.awaitStart() {
		return nil
	}
	if items := s.call.Stream(); items != nil {
		if header, came := items.AwaitHeader(); came || items.HasArrivals() {
			return withContentType(header, s.settings.subtype)
		}
	}
	if !s.awaitAnswer() {
		return nil
	}
	header, _ := s.replyMetadata(&s.call, !s.method.serverStreams && s.call.Err() == nil)
	return header
}

// awaitAnswer reports false if the caller's loop has closed, which finishes the stream.
func (s *clientStream) awaitAnswer() bool {
	err := s.answered.Wait(context.Background(), s.method.Awaiting())
	if err != nil {
		_ = s.finish(toStatus(err))
	}
	return err == nil
}

// RecvMsg implements grpc.ClientStream.
func (s *clientStream) RecvMsg(v any) error {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	s.awaitHeader()
	if err := s.ctx.Err(); err != nil {
		return s.finish(toStatus(err))
	}
	if s.finished.Ready() {
		return s.finish(s.finished.Err())
	}
	receive := s.receiveReply
	if s.method.serverStreams {
		receive = s.receiveItem
	}
	err := receive(v)
	switch {
	case s.asked.serverStreams && err == nil:
		return nil
	case s.asked.serverStreams:
	case err == io.EOF: //nolint:errorlint // only io.EOF itself is a clean end
		err = errNoResponse
	case err == nil:
		if err = receive(v); err == nil {
			err = errTwoResponse
		} else if err == io.EOF { //nolint:errorlint // likewise
			_ = s.finish(err)
			return nil
		}
	}
	return s.finish(err)
}

func (s *clientStream) receiveItem(v any) error {
	items := s.call.Stream()
	// The engine watches the context, and its end stops the stream.
	item, err := items.Receive(context.Background())
	if err != nil {
		return toStatus(err)
	}
	defer items.ReleaseItem() // the reader may pause for long
	return s.decode(item, v)
}

func (s *clientStream) receiveReply(v any) error {
	if !s.awaitAnswer() {
		return s.finished.Err()
	}
	reply := s.call.TakeReply()
	defer reply.Release()
	if s.call.Err() != nil || s.replyRead {
		return s.outcome()
	}
	s.replyRead = true
	return s.decode(reply.Data(), v)
}

func (s *clientStream) decode(data []byte, v any) error {
	err := s.format.decode(&s.method.output, data, v)
	if err == nil {
		s.conn.settings.stats.received(s.ctx, true, v, len(data))
	}
	return err
}
