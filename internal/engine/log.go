package engine

import (
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// Logger returns the node's log, which bounds the rate of the library's records.
func (n *Node) Logger() *slog.Logger { return n.config.Log }

// Warn logs a warning. No link may be locked.
func (n *Node) Warn(message string, args ...any) { n.config.Log.Warn(message, args...) }

// debug logs an event in the connection's life. The link must not be locked.
func (c *conn) debug(message string, args ...any) {
	if log := c.node.config.Log; log.Enabled(c.node.ctx, slog.LevelDebug) {
		log.Debug(message, append([]any{"peer", c.caller.addr, "identity", c.identity.Name, "dialled", c.dialer != nil}, args...)...)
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

// logUnsent tells of a handler's response that its caller will not get. No link may be locked.
func (n *Node) logUnsent(why *Error) {
	n.config.Log.Error("rpcgen: a handler's response could not be sent", "error", why)
}
