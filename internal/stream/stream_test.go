package stream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/mux"
)

// A loopback carries a stream's items to another, and that one's credit back.
type loopback struct{ to *Stream }

func (l loopback) take(f frame.Frame) {
	if wake := l.to.Take(&f, nil); wake != nil {
		wake.Raise()
	}
}

func (l loopback) Queue(_ context.Context, item *buffer.Buffer) error {
	l.take(frame.Frame{Kind: frame.Item, Payload: item.Data()})
	return nil
}

func (l loopback) QueueEnd() { l.take(frame.Frame{Kind: frame.End}) }

func (l loopback) Grant(g Grant) int {
	l.take(frame.Frame{Kind: frame.More, Size: uint64(g.Read + g.Growth)})
	return g.Growth
}

func TestASenderStaysAWindowAheadOfItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cost, count = 1024, 1000
		var (
			sender, reader Stream
			sent           atomic.Int32
		)
		sender.Attach(loopback{&reader})
		reader.Attach(loopback{&sender})
		go func() {
			for i := range count {
				if sender.Send(t.Context(), buffer.Of(bytes.Repeat([]byte{byte(i)}, cost-mux.ItemOverhead))) == nil {
					sent.Add(1)
				}
			}
			_ = sender.CloseSend(t.Context()) // the reader checks the end
		}()
		if synctest.Wait(); sent.Load() != firstWindow/cost || sender.Rewind() {
			t.Errorf("%d items were sent unread, or the stream can still be rewound", sent.Load())
		}
		for i := range count {
			if item, err := reader.Receive(t.Context()); err != nil || item[0] != byte(i) {
				t.Fatalf("item %d: %v", i, err)
			}
		}
		if _, err := reader.Receive(t.Context()); !errors.Is(err, io.EOF) {
			t.Errorf("the stream ends with %v", err)
		}
	})
}

func TestItemsThatHaveArrivedComeBeforeTheError(t *testing.T) {
	var s Stream
	s.Attach(loopback{new(Stream)})
	s.Take(&frame.Frame{Kind: frame.Item, Payload: []byte("a")}, nil)
	s.Finish(io.ErrUnexpectedEOF)
	s.Finish(io.EOF)
	item, _ := s.Receive(t.Context())
	if string(item) != "a" {
		t.Errorf("the item is %q", item)
	}
	if _, err := s.Receive(t.Context()); !errors.Is(err, io.ErrUnexpectedEOF) || !errors.Is(s.Send(t.Context(), buffer.Of(item)), ErrOver) {
		t.Errorf("the stream ends with %v, or still sends", err)
	}
}

func TestUnreadItemsCountUntilTheirReaderIsDone(t *testing.T) {
	const budget, streams = 100 << 10, 100
	var (
		u            = Unread{Wanted: limits.InTransit{Budget: new(budget)}}
		large, small Sent
	)
	u.Add(&large, budget, false)
	if !u.Fits(&small, 1<<10, streams) || u.Fits(&small, 1<<10+1, streams) {
		t.Error("with the budget spent, a stream does not have just its share")
	}
	u.Read(&large, &frame.Frame{Size: 10 << 10})
	if !u.Keep(1, &large, streams) || !u.Fits(&small, 10<<10, streams) || u.Fits(&small, 11<<10, streams) {
		t.Error("the items of an ended call do not count")
	}
	if u.StopEnded(1); !u.Fits(&small, budget, streams) {
		t.Error("they count after the reader is done")
	}
}
