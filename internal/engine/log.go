package engine

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

const warningsPerSecond = 20

// A throttle keeps an outage or a misbehaving peer from flooding the log. What
// it holds back is counted, and the counts are logged.
type throttle struct {
	mu      sync.Mutex
	logged  int
	omitted []omission
	stop    func() bool
}

type omission struct {
	message string
	count   int
}

// Logger returns the node's log.
func (n *Node) Logger() *slog.Logger { return n.config.Log }

// Warn logs within the node's rate. No link may be locked.
func (n *Node) Warn(message string, args ...any) {
	if n.warnings.admit(n, message) {
		n.config.Log.Warn(message, args...)
	}
}

func (t *throttle) admit(n *Node, message string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.logged == 0 {
		t.stop = n.host.AfterFunc(time.Second, func() { t.flush(n) })
	}
	if t.logged < warningsPerSecond {
		t.logged++
		return true
	}
	for i := range t.omitted {
		if t.omitted[i].message == message {
			t.omitted[i].count++
			return false
		}
	}
	t.omitted = append(t.omitted, omission{message, 1})
	return false
}

func (t *throttle) flush(n *Node) {
	t.mu.Lock()
	omitted := t.omitted
	if t.logged > 0 {
		t.stop()
	}
	t.logged, t.omitted = 0, nil
	t.mu.Unlock()
	for _, o := range omitted {
		n.config.Log.Warn(o.message, "more_like_it", o.count)
	}
}

// logPanic is called from the deferred function that recovered cause.
func (n *Node) logPanic(where string, cause any) {
	sched.ReportPanic(n.host, where, cause)
	n.config.Log.Error("rpcgen: panic in "+where, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
}

// survive is deferred around a user's code that runs on the engine's goroutines.
func (n *Node) survive(where string) {
	if cause := recover(); cause != nil {
		n.logPanic(where, cause)
	}
}
