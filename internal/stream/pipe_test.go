package stream

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/status"
)

// piped is a pipe with all that it needs.
type piped struct {
	Pipe
	sender, reader Stream
	mu             sync.Mutex
	share          buffer.Share
}

func newPiped(limit int) *piped {
	p := &piped{share: (&buffer.Memory{Limit: limit}).Share()}
	p.Join(&p.sender, &p.reader, &p.mu, &p.share)
	return p
}

func (p *piped) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *piped) held() (bytes int) {
	p.locked(func() { bytes = p.share.Held() })
	return bytes
}

func costing(cost int) *buffer.Buffer { return buffer.Of(make([]byte, cost-mux.ItemOverhead)) }

func TestAPipesSenderWaitsForTheWindowOrTheBudget(t *testing.T) {
	const cost, count = 1024, 1000
	for limit, ahead := range map[int]int{1 << 30: firstWindow, 4 * buffer.MinBudget: buffer.MinBudget} {
		synctest.Test(t, func(t *testing.T) {
			var sent atomic.Int32
			p := newPiped(limit)
			go func() {
				for range count {
					if p.sender.Send(t.Context(), costing(cost)) == nil {
						sent.Add(1)
					}
				}
				_ = p.sender.CloseSend(t.Context()) // the reader checks the end
			}()
			if synctest.Wait(); int(sent.Load())*cost != ahead || p.held() != ahead {
				t.Errorf("with a limit of %d, %d items are unread and %d bytes are counted", limit, sent.Load(), p.held())
			}
			for i := range count {
				if _, err := p.reader.Receive(t.Context()); err != nil {
					t.Fatalf("item %d: %v", i, err)
				}
			}
			if _, err := p.reader.Receive(t.Context()); !errors.Is(err, io.EOF) {
				t.Errorf("the stream ends with %v", err)
			}
		})
	}
}

func TestAPipeRefusesAnItemOverTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPiped(1 << 20)
		go func() { _, _ = p.reader.Receive(t.Context()) }() // it only wants the item
		if err := p.sender.Send(t.Context(), costing(2<<20)); status.CodeOf(err) != status.ResourceExhausted || p.held() != 0 {
			t.Errorf("got %v, with %d bytes counted", err, p.held())
		}
	})
}

func TestAClosedPipeKeepsItsItemsUntilItIsFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cost = firstWindow / 2 // so that reading it returns credit
		p, second := newPiped(10*cost), make(chan error)
		if err := p.sender.Send(t.Context(), costing(cost)); err != nil {
			t.Fatal(err)
		}
		go func() { second <- p.sender.Send(t.Context(), costing(cost)) }()
		synctest.Wait()
		p.locked(p.Close)
		if err := <-second; !errors.Is(err, ErrOver) || p.held() != cost {
			t.Errorf("the sender that waited got %v, and %d bytes are counted", err, p.held())
		}
		p.locked(p.Free)
		if _, err := p.reader.Receive(t.Context()); err != nil || p.held() != 0 {
			t.Errorf("the reader got %v, and %d bytes are counted", err, p.held())
		}
	})
}

func TestAForwardedItemCountsWhileItWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPiped(4 * firstWindow)
		go func() {
			for p.Forward(t.Context(), costing(firstWindow)) == nil {
			}
		}()
		if synctest.Wait(); p.held() != 2*firstWindow {
			t.Errorf("%d bytes are counted for an item that is unread and one that waits", p.held())
		}
	})
}
