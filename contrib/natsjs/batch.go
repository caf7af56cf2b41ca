package natsjs

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// storeOnce stores or fails the first n events. A client has one batch in flight, so
// sending again keeps the order. All attempts have one ID, so the server stores
// one of them at most, even if later ones have fewer events.
func (c *client) storeOnce(jobs []job) (n int, err error) {
	c.batches++
	id := c.id + strconv.FormatUint(c.batches, 36)
	n = c.window.fit(len(jobs))
	began := time.Now()
	var open doubt
	err = c.store.retry(c.ctx, func(ctx context.Context) error {
		if open.most > 0 && time.Since(open.since) > c.store.events.CachedInfo().Config.Duplicates/2 {
			return errInDoubt
		}
		sent := time.Now()
		repeat, err := c.store.send(ctx, id, jobs[:n])
		switch {
		case repeat && open.least < open.most:
			return errInDoubt
		case repeat:
			n = max(n, open.most)
		case !isBatchRefusal(err):
			open.add(n, sent)
		case n > 1:
			c.window.shrink(n, answered(err, batchTooLarge))
			n = c.window.fit(n)
			return errTooMany
		case answered(err, tooManyRequests) && jobs[0].size() >= largeEvent && time.Since(began) > largeEventTimeout:
			return rpc.Errorf(rpc.ResourceExhausted, "an event of %d bytes finds no room within the server's max_buffered_size: %w", len(jobs[0].event.Data), err)
		}
		return err
	})
	if err != nil {
		return max(n, open.most), err // To send the others under a new ID could double them.
	}
	c.window.grow()
	return n, nil
}

var errInDoubt = rpc.Errorf(rpc.Unavailable, "the event may have been published: the server did not answer, and a repeat would not tell")

// A doubt describes the unanswered attempts at a batch, any of which may have been stored.
type doubt struct {
	since       time.Time
	least, most int // events in the smallest and in the largest
}

// add takes an attempt, which is no larger than those before it.
func (d *doubt) add(events int, sent time.Time) {
	if d.least = events; d.most == 0 {
		d.most, d.since = events, sent
	}
}

// errTooMany has a smaller batch tried.
var errTooMany = errors.New("the server has turned the batch away")

// isBatchRefusal reports whether none of a batch was stored, and a part of it might be.
// The server answers only a batch's last message, so it calls a batch incomplete
// whichever limit an earlier message has met.
func isBatchRefusal(err error) bool {
	return errors.Is(err, nats.ErrMaxPayload) || answered(err, tooManyRequests, batchIncomplete, batchTooLarge, tooManyBatches, messageTooLarge)
}

// A window is how many events a batch may have. The server does not tell its limits
// on batches and queues, and other publishers share them.
type window struct {
	size, most int
	// rest is how many events go singly before it grows again.
	rest int
}

// singlesAfterRefusal is how many events go singly after the smallest batch was refused. The
// server holds on to each refused batch until it times out, so trying again at once is costly.
const singlesAfterRefusal = 256

// fit returns how many of n events go together.
func (w *window) fit(n int) int {
	if n = min(n, w.size); n < smallestBatch {
		return 1
	}
	return n
}

// shrink halves the window after a batch of n was refused. With forGood, it never grows past that again.
func (w *window) shrink(n int, forGood bool) {
	if w.size = n / 2; forGood {
		w.most = w.size
	}
	if w.size < smallestBatch {
		w.rest = singlesAfterRefusal
	}
}

func (w *window) grow() {
	if w.rest > 0 {
		w.rest--
		return
	}
	w.size = min(w.size+w.size/16+1, w.most)
}

// send makes one attempt at a batch. repeat is true if the server had stored an earlier attempt.
func (s *store) send(ctx context.Context, id string, jobs []job) (repeat bool, _ error) {
	last := jobs[len(jobs)-1].event
	if last.Header = nil; len(jobs) > 1 {
		attempt := []string{rand.Text()}
		for i, j := range jobs {
			j.event.Header = nats.Header{"Nats-Batch-Id": attempt, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)}}
			if j.event == last {
				last.Header.Set("Nats-Batch-Commit", "1")
			} else if err := s.conn.PublishMsg(j.event); err != nil {
				return false, err
			}
		}
	}
	ack, err := s.js.PublishMsg(ctx, last, jetstream.WithMsgID(id), jetstream.WithRetryAttempts(0))
	if answered(err, batchIsDuplicate) {
		return true, nil
	}
	return err == nil && ack.Duplicate, err
}
