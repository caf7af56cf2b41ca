package natsjs

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
)

const (
	// pullEvents is the most events that one pull asks for.
	pullEvents = 1024
	// The server ends a pull that waits for new events after standTime, and one that
	// fetches stored events after fetchTime.
	standTime = 10 * time.Second
	fetchTime = 100 * time.Millisecond
	// answerTime lets the whole budget cross a slow link.
	answerTime = 10 * time.Second
	// anySize is more than any message has.
	anySize = 1 << 30
)

// A feed is the events of some topics from some point on. Its consumer holds no state
// that must last, so after any failure the reader just opens another feed.
//
// It has one pull at a time, within the connection's budget. While it is up to
// date, a small one stands at the server. An event that does not fit ends that one,
// and the feed then waits its turn to fetch. The library's own pulls would each
// take a subscription, and keep their bytes while nothing comes.
type feed struct {
	feeds         *feeds
	name, pattern string
	// The consumer's limits.
	batch int
	life  time.Duration

	ctx   context.Context // ends when the feed fails or is closed
	close func()
	gone  chan struct{} // closed once the consumer has been deleted, or left to expire

	arrivals chan *arrival
	drained  signal
	fetching atomic.Bool
	results  chan pullResult

	mu    sync.Mutex
	count uint64 // of all the arrivals
	asked int
	got   pullResult
}

// An arrival is a message of the event stream.
type arrival struct {
	subject string
	data    []byte
	mark    stored.Mark
}

// A pullResult is what one pull has brought.
type pullResult struct {
	bytes, largest int
	// more is true if further events are waiting.
	more bool
}

type pullRequest struct {
	Batch    int           `json:"batch"`
	MaxBytes int           `json:"max_bytes"`
	Expires  time.Duration `json:"expires"`
	NoWait   bool          `json:"no_wait"`
}

// busy reports whether events are known to be on their way to the reader.
func (f *feed) busy() bool { return f.fetching.Load() || len(f.arrivals) > 0 }

// noteTaken follows each receive from arrivals.
func (f *feed) noteTaken() {
	if len(f.arrivals) == 0 {
		f.drained.raise()
	}
}

// run pulls until the feed ends.
func (f *feed) run() {
	budget := f.feeds.store.budget
	var from *allowance
	var held int
	defer func() {
		// An unfinished pull can bring its bytes until the consumer is gone.
		f.feeds.remove(f)
		if held > 0 {
			from.Release(int64(held))
		}
	}()
	for want, pulled := leastFetch, time.Now(); f.awaitDrained(); pulled = time.Now() {
		var request pullRequest
		if !f.fetching.Load() {
			from, held = &budget.standing, budget.stand(f.feeds.count())
			request = pullRequest{Batch: f.batch, MaxBytes: max(held, 1), Expires: standTime}
		} else if from = &budget.fetching; from.Acquire(f.ctx, int64(want)) != nil {
			return
		} else if held = want; want < from.size {
			request = pullRequest{Batch: f.batch, MaxBytes: want, Expires: fetchTime, NoWait: true}
		} else {
			request = pullRequest{Batch: 1, MaxBytes: anySize, Expires: fetchTime, NoWait: true}
		}
		if time.Since(pulled) > f.life {
			return // The consumer has expired.
		}
		got, err := f.pull(request)
		if err != nil {
			return
		}
		from.Release(int64(held))
		budget.noteEvent(got.largest)
		if got.bytes > 0 {
			want = budget.nextFetch(held, got)
		} else if got.more {
			want = max(want, budget.nextFetch(held, got))
		}
		held = 0
		f.fetching.Store(got.more)
	}
}

// awaitDrained waits until the reader has taken all arrivals, so that a stalled reader
// uses none of the budget.
func (f *feed) awaitDrained() bool {
	for len(f.arrivals) > 0 {
		select {
		case <-f.drained:
		case <-f.ctx.Done():
			return false
		}
	}
	return f.ctx.Err() == nil
}

func (f *feed) pull(request pullRequest) (pullResult, error) {
	f.mu.Lock()
	f.asked, f.got = request.MaxBytes, pullResult{}
	f.mu.Unlock()
	s := f.feeds.store
	if err := s.ask(s.eventStream(), f.name, f.feeds.inbox+f.name, request); err != nil {
		return pullResult{}, err
	}
	select {
	case got := <-f.results:
		return got, nil
	case <-f.ctx.Done():
		return pullResult{}, f.ctx.Err()
	case <-time.After(request.Expires + answerTime):
		return pullResult{}, context.DeadlineExceeded
	}
}

// deliver takes an event that a pull has brought. It does not wait.
func (f *feed) deliver(m *nats.Msg, metadata *nats.MsgMetadata) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if metadata.Sequence.Consumer != f.count+1 || len(f.arrivals) == cap(f.arrivals) {
		f.close() // One has gone astray.
		return
	}
	f.count++
	f.got = pullResult{f.got.bytes + m.Size(), max(f.got.largest, m.Size()), metadata.NumPending > 0}
	f.arrivals <- &arrival{m.Subject, m.Data, stored.Mark{Sequence: metadata.Sequence.Stream, Stored: metadata.Timestamp.UnixNano()}}
	if f.got.bytes == f.asked {
		f.endPull() // The server says nothing of a pull that is used up to the byte.
	}
}

// conclude takes the status with which the server ends a pull. It does not wait.
func (f *feed) conclude(status nats.Header) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch code, description := status.Get("Status"), strings.ToLower(status.Get("Description")); {
	case code == "404", code == "408":
		f.got.more = false
	case strings.Contains(description, "message size exceeds"):
		f.got.more = true
	case !strings.Contains(description, "batch completed"):
		f.close()
		return
	}
	f.endPull()
}

func (f *feed) endPull() {
	select {
	case f.results <- f.got:
	default:
		f.close()
	}
}
