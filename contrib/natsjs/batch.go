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

// storeOnce settles the first n events. A client has one batch in flight, which keeps
// its order when it must send again. All attempts have one ID, so the server stores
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
		case !turnedAway(err):
			open.add(n, sent)
		case n > 1:
			c.window.shrink(n, answered(err, batchTooLarge))
			n = c.window.fit(n)
			return errTooMany
		case answered(err, tooManyRequests) && jobs[0].size() >= largeEvent && time.Since(began) > hopeless:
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

// A doubt is the attempts at a batch that may have been stored.
type doubt struct {
	since       time.Time
	least, most int // of their events
}

// add takes an attempt, which is no larger than those before it.
func (d *doubt) add(events int, sent time.Time) {
	if d.least = events; d.most == 0 {
		d.most, d.since = events, sent
	}
}

// errTooMany has a smaller batch tried.
var errTooMany = errors.New("the server has turned the batch away")

// turnedAway reports whether none of a batch was stored, and a part of it might be.
// The server answers only a batch's last message, so it calls a batch incomplete
// whichever limit an earlier message has met.
func turnedAway(err error) bool {
	return errors.Is(err, nats.ErrMaxPayload) || answered(err, tooManyRequests, batchIncomplete, batchTooLarge, tooManyBatches, messageTooLarge)
}

// A window is how many events a batch may have. The server does not tell its limits
// on batches and queues, and other publishers share them.
type window struct {
	size, most int
	// rest is how many events go singly before it grows again.
	rest int
}

// singlesAfterRefusal spares the server the batches that it would turn away again, and hold until they time out.
const singlesAfterRefusal = 256

// fit returns how many of n events go together.
func (w *window) fit(n int) int {
	if n = min(n, w.size); n < smallestBatch {
		return 1
	}
	return n
}

// shrink follows the refusal of n events, which may be too many for good.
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

// send reports whether the server has stored an earlier attempt in its place.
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
