package logs

import (
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Log is where a node reports.
type Log struct {
	*slog.Logger
	// Flush logs the counts of what has been held back.
	Flush func()
	host  sched.Host
}

// New returns a log that is Throttled.
func New(host sched.Host, to *slog.Logger) *Log {
	l := &Log{host: host}
	l.Logger, l.Flush = Throttled(host, to)
	return l
}

// Panic is called from the deferred function that recovered cause.
func (l *Log) Panic(where string, cause any) {
	sched.ReportPanic(l.host, where, cause)
	l.Error("rpcgen: panic in "+where, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
}

// Survive is deferred around a user's code that runs on the library's goroutines.
func (l *Log) Survive(where string) {
	if cause := recover(); cause != nil {
		l.Panic(where, cause)
	}
}
