package grpcgo_test

import (
	"context"
	"io"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

// drain receives to the end, and notes how that was.
func (r *trial) drain(s grpc.ClientStream) {
	items := 0
	err := s.RecvMsg(new(item))
	for ; err == nil; err = s.RecvMsg(new(item)) {
		items++
	}
	header, headerErr := s.Header()
	<-s.Context().Done()
	r.note("drained", items, err, header == nil, header, headerErr, s.Trailer(), s.RecvMsg(new(item)))
}

func TestAStreamsHeaderAndTrailerAreAsOnGRPC(t *testing.T) {
	compare(t, func(r *trial) {
		r.down = func(q *ask, s downStream) error {
			steps := len(q.Payload.Body)
			if steps&1 != 0 {
				check(s.SetHeader(metadata.Pairs("set", "1")))
			}
			if steps&2 != 0 {
				check(s.SendHeader(nil))
			}
			if steps&4 != 0 {
				check(s.Send(new(item)))
				r.note("server", status.Code(s.SetHeader(metadata.Pairs("late", "1"))), status.Code(s.SendHeader(nil)), s.RecvMsg(new(ask)))
			}
			if s.SetTrailer(metadata.Pairs("t", "1")); steps&8 != 0 {
				return status.Error(codes.DataLoss, "lost")
			}
			return nil
		}
		client := r.start()
		for steps := range 32 {
			var header, trailer metadata.MD
			s := must(client.StreamingOutputCall(r.ctx, &ask{Payload: payload(steps)}, grpc.Header(&header), grpc.Trailer(&trailer)))
			if steps&16 != 0 {
				early, err := s.Header()
				r.note("early", early == nil, early, err)
			}
			r.drain(s)
			r.note("options", header, trailer)
		}
	})
}

func TestAHeaderComesAheadOfAnyMessage(t *testing.T) {
	compare(t, func(r *trial) {
		r.both = func(s bothStream) error {
			check(s.SendHeader(metadata.Pairs("h", "1")))
			return echo(s)
		}
		s := must(r.start().FullDuplexCall(r.ctx))
		var all sync.WaitGroup
		all.Go(func() { r.drain(s) })
		all.Go(func() { r.note("beside", must(s.Header())) })
		p, _ := peer.FromContext(s.Context())
		r.note("header", must(s.Header()), s.Context().Err(), p.Addr.Network())
		check(s.Send(new(ask)))
		r.note("closed", s.CloseSend(), s.CloseSend())
		all.Wait()
		r.note("closed", s.Send(new(ask)))
	})
}

func TestAClientStreamIsAsOnGRPC(t *testing.T) {
	compare(t, func(r *trial) {
		r.up = func(s upStream) error {
			sum := new(total)
			p, err := s.Recv()
			for ; err == nil; p, err = s.Recv() {
				sum.AggregatedPayloadSize += int32(len(p.Payload.Body))
			}
			r.note("server", err, s.RecvMsg(new(part)))
			check(s.SetHeader(metadata.Pairs("h", "1")))
			s.SetTrailer(metadata.Pairs("t", "1"))
			if check(s.SendAndClose(sum)); sum.AggregatedPayloadSize == 1 {
				return status.Error(codes.Aborted, "second thoughts")
			}
			return nil
		}
		client := r.start()
		for _, sizes := range [][]int{nil, {1}, {0, 70_000, 1 << 20, 5}} {
			s := must(client.StreamingInputCall(r.ctx))
			for _, size := range sizes {
				check(s.Send(&part{Payload: payload(size)}))
			}
			sum, err := s.CloseAndRecv()
			r.note("client", sum.GetAggregatedPayloadSize(), err, must(s.Header()), s.Trailer(), s.RecvMsg(new(total)))
		}
	})
}

func TestSendGivesEOFOnceTheHandlerHasReturned(t *testing.T) {
	compare(t, func(r *trial) {
		r.up = func(s upStream) error { return s.SendAndClose(&total{AggregatedPayloadSize: 7}) }
		r.both = func(bothStream) error { return status.Error(codes.PermissionDenied, "no") }
		client := r.start()
		flood := func(s grpc.ClientStream, m any) (err error) {
			for err == nil {
				err = s.SendMsg(m)
			}
			return err
		}
		up, both := must(client.StreamingInputCall(r.ctx)), must(client.FullDuplexCall(r.ctx))
		r.note("send", flood(up, &part{Payload: payload(5000)}), flood(both, &ask{Payload: payload(5000)}))
		r.note("reply", must(up.CloseAndRecv()).AggregatedPayloadSize)
		r.drain(both)
	})
}

func TestBothDirectionsRunAtOnce(t *testing.T) {
	compare(t, func(r *trial) {
		s := must(r.start().FullDuplexCall(r.ctx))
		go func() {
			for i := range 2000 {
				check(s.Send(&ask{Payload: payload(i)}))
			}
			check(s.CloseSend())
		}()
		inOrder := 0
		for m, err := s.Recv(); err == nil && len(m.Payload.GetBody()) == inOrder; m, err = s.Recv() {
			inOrder++
		}
		r.note("in order", inOrder)
		r.drain(s)
	})
}

func TestCancellingAStream(t *testing.T) {
	compare(t, func(r *trial) {
		running, ended, finished := make(chan struct{}), make(chan struct{}), make(chan error, 1)
		r.both = func(s bothStream) error {
			defer close(ended)
			close(running)
			_, err := s.Recv()
			<-s.Context().Done()
			r.note("server", status.Code(err), s.Context().Err(), s.Send(new(item)) != nil)
			return nil
		}
		ctx, cancel := context.WithCancel(r.ctx)
		client := r.start()
		s := must(client.FullDuplexCall(ctx, grpc.OnFinish(func(err error) { finished <- err })))
		<-running
		cancel()
		r.note("nobody receives", <-finished)
		r.note("send", s.Send(new(ask)))
		r.drain(s)
		<-ended
		_, err := client.FullDuplexCall(ctx)
		r.note("cancelled before", err)
	})
}

func TestADeadlineEndsABlockedSend(t *testing.T) {
	compare(t, func(r *trial) {
		r.both = func(bothStream) error {
			<-r.ctx.Done()
			return nil
		}
		client := r.start()
		must(client.UnaryCall(r.ctx, nil))
		ctx, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
		defer cancel()
		s, err := client.FullDuplexCall(ctx)
		for err == nil {
			if err = s.Send(&ask{Payload: payload(60_000)}); err == io.EOF { //nolint:errorlint // as programs for gRPC have it
				_, err = s.Recv()
			}
		}
		r.note("client", status.Code(err))
	})
}

func TestGoroutinesOutliveTheirHandler(t *testing.T) {
	compare(t, func(r *trial) {
		var left sync.WaitGroup
		r.both = func(s bothStream) error {
			left.Go(func() {
				_, err := s.Recv()
				r.note("receiver", status.Code(err))
			})
			left.Go(func() {
				<-s.Context().Done()
				s.SetTrailer(metadata.Pairs("late", "1"))
				r.note("sender", s.Send(new(item)) != nil, s.SendHeader(nil) != nil)
			})
			return s.Send(new(item))
		}
		s := must(r.start().FullDuplexCall(r.ctx))
		must(s.Recv())
		_, err := s.Recv()
		r.note("client", err)
		left.Wait()
	})
}

func TestAnItemOverTheLimitEndsItsStream(t *testing.T) {
	compare(t, func(r *trial) {
		r.serverOptions = []grpc.ServerOption{grpc.MaxRecvMsgSize(1000), grpc.MaxSendMsgSize(500)}
		r.both = func(s bothStream) error {
			_ = echo(s) // the failure is the outcome even so
			<-s.Context().Done()
			return nil
		}
		client := r.start()
		try := func(size int, options ...grpc.CallOption) {
			s := must(client.FullDuplexCall(r.ctx, options...))
			sendErr := s.Send(&ask{Payload: payload(size)})
			_, err := s.Recv()
			r.note("client", status.Code(sendErr), status.Code(err))
		}
		try(1000)
		try(500)
		try(100, grpc.MaxCallRecvMsgSize(50))
		try(100, grpc.MaxCallSendMsgSize(50))
	})
}

func TestAFailureReachesTheClientWhileTheHandlerRuns(t *testing.T) {
	compare(t, func(r *trial) {
		r.serverOptions = []grpc.ServerOption{grpc.MaxRecvMsgSize(1000), grpc.MaxSendMsgSize(500)}
		heard := make(chan struct{})
		r.both = func(s bothStream) error {
			check(s.SetHeader(metadata.Pairs("h", "1")))
			s.SetTrailer(metadata.Pairs("t", "1"))
			_ = echo(s)
			s.SetTrailer(metadata.Pairs("late", "1"))
			<-heard
			return nil
		}
		client := r.start()
		for _, sizes := range [][]int{{1000}, {500}, {1, 2, 1000}, {1, 2, 500}} {
			s := must(client.FullDuplexCall(r.ctx))
			for _, size := range sizes {
				check(s.Send(&ask{Payload: payload(size)}))
			}
			r.drain(s)
			heard <- struct{}{}
		}
	})
}

func TestATapsContextEndsAWaitingRecv(t *testing.T) {
	compare(t, func(r *trial) {
		var cancel context.CancelFunc
		r.serverOptions = []grpc.ServerOption{grpc.InTapHandle(func(ctx context.Context, _ *tap.Info) (context.Context, error) {
			ctx, cancel = context.WithCancel(ctx)
			return ctx, nil
		})}
		r.both = func(s bothStream) error {
			go cancel()
			return echo(s)
		}
		_, err := must(r.start().FullDuplexCall(r.ctx)).Recv()
		r.note("client", status.Code(err))
	})
}

// Proxies and dynamic clients need not call a method by its own shape.
func TestAnyShapeCallsAnyMethod(t *testing.T) {
	compare(t, func(r *trial) {
		r.down = func(q *ask, s downStream) error {
			for range q.Payload.Body {
				_ = s.Send(new(item))
			}
			return nil
		}
		r.start()
		for _, sd := range []grpc.StreamDesc{{}, {ClientStreams: true, ServerStreams: true}} {
			s, reply := must(r.conn.NewStream(r.ctx, &sd, unaryPath)), new(response)
			r.note("unary", s.SendMsg(&request{Payload: payload(3)}), s.CloseSend(), must(s.Header()) != nil, s.RecvMsg(reply), reply.Payload.Body, s.RecvMsg(new(response)))
		}
		for size := 1; size <= 2; size++ {
			r.note("stream", r.conn.Invoke(r.ctx, downPath, &ask{Payload: payload(size)}, new(item)) == nil)
		}
	})
}

func TestLosingTheServerEndsAStream(t *testing.T) {
	compare(t, func(r *trial) {
		s := must(r.start().FullDuplexCall(r.ctx))
		check(s.Send(new(ask)))
		must(s.Recv())
		r.stopServer()
		_, err := s.Recv()
		r.note("client", status.Code(err) == codes.Unavailable || status.Code(err) == codes.Canceled, s.Send(new(ask)))
	})
}
