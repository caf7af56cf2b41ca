package engine

import (
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Logger returns the node's log, which bounds the rate of the library's records.
func (n *Node) Logger() *slog.Logger { return n.config.Log }

// Warn logs a warning. No peer's lock may be held.
func (n *Node) Warn(message string, args ...any) { n.config.Log.Warn(message, args...) }

// debug logs an event in the connection's life. The peer's lock must not be held.
func (c *conn) debug(message string, args ...any) {
	if log := c.node.config.Log; log.Enabled(c.node.ctx, slog.LevelDebug) {
		log.Debug(message, append([]any{"peer", c.caller.addr, "identity", c.identity.Name, "dialled", c.dialer != nil}, args...)...)
	}
}

// LogPanic is called from the deferred function that recovered cause.
func (n *Node) LogPanic(where string, cause any) {
	sched.ReportPanic(n.host, where, cause)
	n.config.Log.Error("rpcgen: panic in "+where, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
}

// survive is deferred around a user's code that runs on the engine's goroutines.
func (n *Node) survive(where string) {
	if cause := recover(); cause != nil {
		n.LogPanic(where, cause)
	}
}

// LogUnsent tells of a handler's response that its caller will not get. No peer's lock may be held.
func (n *Node) LogUnsent(why *status.Error) {
	n.config.Log.Error("rpcgen: a handler's response could not be sent", "error", why)
}
