package logs

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

const (
	// prefix starts the message of each of the library's records.
	prefix = "rpcgen: "
	// perSecond is for each message, so that a flood of one cannot hide another.
	perSecond = 20
)

// Throttled returns a logger that keeps an outage or a misbehaving peer from
// flooding log. What it holds back is counted, and the counts are logged a second
// later or by flush. Records that are not the library's all pass.
//
// A simulation gets log itself: a timer that depends on whether anything is
// logged would make a replay with a trace differ from the run.
func Throttled(host sched.Host, log *slog.Logger) (throttled *slog.Logger, flush func()) {
	if host.Simulated() {
		return log, func() {}
	}
	inner := log.Handler()
	if h, already := inner.(handler); already {
		inner = h.Handler
	}
	t := &throttle{host: host, log: slog.New(inner)}
	return slog.New(handler{inner, t}), t.flush
}

type handler struct {
	slog.Handler
	throttle *throttle
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	if strings.HasPrefix(r.Message, prefix) && !h.throttle.admit(r.Level, r.Message) {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.throttle}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.throttle}
}

type throttle struct {
	host sched.Host
	log  *slog.Logger

	mu      sync.Mutex
	tallies []tally // of this second
	stop    func() bool
}

type tally struct {
	level   slog.Level
	message string
	count   int
}

func (t *throttle) admit(level slog.Level, message string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tallies == nil {
		t.stop = t.host.AfterFunc(time.Second, t.flush)
	}
	at := slices.IndexFunc(t.tallies, func(t tally) bool { return t.level == level && t.message == message })
	if at < 0 {
		at, t.tallies = len(t.tallies), append(t.tallies, tally{level: level, message: message})
	}
	t.tallies[at].count++
	return t.tallies[at].count <= perSecond
}

func (t *throttle) flush() {
	t.mu.Lock()
	tallies := t.tallies
	if tallies != nil {
		t.stop()
	}
	t.tallies = nil
	t.mu.Unlock()
	for _, each := range tallies {
		if each.count > perSecond {
			t.log.Log(context.Background(), each.level, each.message, "more_like_it", each.count-perSecond)
		}
	}
}
