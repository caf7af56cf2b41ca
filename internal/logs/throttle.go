package logs

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

const (
	// prefix starts the message of each of the library's records.
	prefix = "rpcgen: "
	// perSecond is for each level, so that chatter cannot crowd out errors.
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
	t := &throttle{host: host, log: slog.New(inner), logged: map[slog.Level]int{}}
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
	logged  map[slog.Level]int
	omitted []omission
	stop    func() bool
}

type omission struct {
	level   slog.Level
	message string
	count   int
}

func (t *throttle) admit(level slog.Level, message string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.logged) == 0 {
		t.stop = t.host.AfterFunc(time.Second, t.flush)
	}
	if t.logged[level] < perSecond {
		t.logged[level]++
		return true
	}
	for i := range t.omitted {
		if o := &t.omitted[i]; o.level == level && o.message == message {
			o.count++
			return false
		}
	}
	t.omitted = append(t.omitted, omission{level, message, 1})
	return false
}

func (t *throttle) flush() {
	t.mu.Lock()
	omitted := t.omitted
	if len(t.logged) > 0 {
		t.stop()
	}
	clear(t.logged)
	t.omitted = nil
	t.mu.Unlock()
	for _, o := range omitted {
		t.log.Log(context.Background(), o.level, o.message, "more_like_it", o.count)
	}
}
