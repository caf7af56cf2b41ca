package natsjs

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/internal/events"
)

// The server counts an event's deliveries, but a delivery to a pool that never chose it is no try.
// So workers keep histories. Those of pageSize IDs share a record, which makes a batch cheap.
const pageSize = 128

// clock returns the time for an event's departures.
func clock() time.Duration { return time.Duration(time.Now().UnixNano()) }

func pageOf(id uint64) uint64 { return id / pageSize }

// histories reads the histories of one consumer's events, and each page only once.
type histories struct {
	queue    *queue
	consumer string
	pages    map[uint64]stored.Page
}

// asOf returns an event's history and blame on a delivery.
func (h *histories) asOf(ctx context.Context, rules *events.Queue, id, delivery uint64) (_ stored.History, blame events.Blame, err error) {
	history := stored.History{ID: id}
	if delivery > 1 {
		page, known := h.pages[pageOf(id)]
		if !known {
			if page, _, err = read(ctx, h.queue, h.queue.pageSubject(h.queue.record.ID, pageOf(id)), stored.PageCodec()); err != nil {
				return history, blame, err
			}
			h.pages[pageOf(id)] = page
		}
		if i := indexOf(page, id); i >= 0 && page.Consumer == h.consumer {
			history = page.Histories[i]
		}
		blame = events.Blame{Tries: int32(history.Tries), Doubts: history.Doubts, Suspect: history.Suspect}
		if history.Suspect && !history.Returned {
			history.Departures.Add(clock())
		}
		// Only an event under no suspicion enters a pool with no stake.
		if vanished := !history.Returned || history.Delivery != delivery-1; vanished && rules.Care(blame) == events.Clear {
			blame = rules.Crashed(blame, events.Unchosen, false)
		}
	}
	history.Delivery = delivery
	return history, blame, nil
}

func indexOf(page stored.Page, id uint64) int {
	return slices.IndexFunc(page.Histories, func(h stored.History) bool { return h.ID == id })
}

// writePage stores histories that are all on one page, except where a later delivery has written.
func (q *queue) writePage(ctx context.Context, consumer string, all []stored.History) error {
	_, _, err := update(ctx, q, q.pageSubject(q.record.ID, pageOf(all[0].ID)), stored.PageCodec(), func(page *stored.Page) (bool, error) {
		if page.Consumer != consumer {
			*page = stored.Page{Consumer: consumer}
		}
		for _, h := range all {
			if i := indexOf(*page, h.ID); i < 0 {
				page.Histories = append(page.Histories, h)
			} else if page.Histories[i].Delivery <= h.Delivery {
				page.Histories[i] = h
			}
		}
		return true, nil
	})
	return err
}

// dropPages removes the pages before the one numbered first.
func (q *queue) dropPages(ctx context.Context, first uint64) error {
	prefix := strings.TrimSuffix(q.pageSubject(q.record.ID, 0), "0")
	info, err := q.stream.Info(ctx, jetstream.WithSubjectFilter(prefix+"*"))
	if err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		if page, _ := strconv.ParseUint(strings.TrimPrefix(subject, prefix), 10, 64); page < first {
			if err := q.stream.Purge(ctx, jetstream.WithPurgeSubject(subject)); err != nil {
				return err
			}
		}
	}
	return nil
}
