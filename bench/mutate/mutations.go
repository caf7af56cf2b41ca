package main

var mutations = []mutation{
	// Order.
	{"a new connection supersedes the old", "hello.go", "older.supersede()", ""},
	{"a redial waits for Started", "dial.go", " && p.retiring == nil", ""},
	{"Started waits for the queued calls", "drain.go", "return b.length > 0", "return false"},
	{"a large ordered request keeps its place", "inbox.go", "if f.Window&1 != 0 || b.loop == nil {", "if true {"},
	{"only a waiting caller's request is unordered", "outbound.go", "c.unordered && c.body.size()", "c.body.size()"},

	// At most once, and NotExecuted.
	{"a lost connection's calls have an unknown outcome", "conn.go", "c.settle(call, unknown)", "c.settle(call, failure(unknown, true))"},
	{"a sent call that is cancelled may have run", "call.go", "c.conn.settle(c, failure(err, false))", "c.conn.settle(c, failure(err, true))"},
	{"a handler's error never sets NotExecuted", "inbound.go", "encodeStatus(err, !in.accepted)", "encodeStatus(err, !in.accepted || func() bool { e, ok := err.(interface{ Unwrap() error }); if !ok { return false }; inner, ok := e.Unwrap().(*Error); return ok && inner.unstarted }())"},
	{"only idempotent calls are retried", "balance.go", "!err.unstarted && b.method.Idempotent && ", "!err.unstarted && "},
	{"only idempotent calls are hedged", "balance.go", "c.method.Idempotent && c.stream == nil", "c.stream == nil"},
	{"a group reports the attempt that may have run", "balance.go", "b.failed == nil || b.failed.err.unstarted", "true"},

	// One-way calls.
	{"the hook hears of lost one-way calls", "oneway.go", "c.node.undelivered(c.from(), c.method, c.err)", ""},
	{"Flush reports lost one-way calls", "oneway.go", "return f.outcomes.report()", "return nil"},
	{"Flush is NotExecuted only if all its calls were", "oneway.go", "s.started+s.unknown == 0", "s.refused > 0"},
	{"a queued one-way call ignores cancellation", "oneway.go", "l.enter(call)", "l.enter(call); call.sentry = theLink"},

	// Exactly one outcome.
	{"a lost connection fails its calls", "conn.go", "c.settle(call, unknown)", "_, _ = call, unknown"},
	{"a failed dial fails the calls that wait", "dial.go", "p.failBacklog(err)", "for p.backlog.pop() != nil {}"},
	{"a lost connection is dialled again", "conn.go", "c.allowRedial()", ""},
	{"a callback runs once", "broadcast.go", "b.listeners = append(b.listeners, listen)", "b.listeners = append(b.listeners, listen, listen)"},
	{"a callback never runs inside its stub", "async.go", "p.loop.Post(p.task)", "if sched.CurrentLoop() == p.loop { p.task.Run() } else { p.loop.Post(p.task) }"},
	{"a quorum's stragglers ignore cancellation", "broadcast.go", "if b.detached || ", "if true || "},
	{"a drained connection waits for its replies", "drain.go", "c.inbound.length == 0 && c.outgoing() == 0", "true"},

	// Messages and streams.
	{"a large message's parts follow each other", "write.go", "Payload: rest[:partSize]}", "Payload: p.data.data()[:partSize]}"},
	{"a failed call's stream ends with its error", "streamcall.go", "c.stream.finish(c.err)", "c.stream.finish(io.EOF)"},
	{"a request stream that fails is not completed", "streamcall.go", "err == nil && s.parent.Err() == nil", "true"},
	{"a response stream that is stopped is not completed", "items.go", "cmp.Or(in.ctx.Err(), ctx.Err()); err != nil", "cmp.Or(in.ctx.Err(), ctx.Err()); false"},
	{"a stream's reply follows its items", "inbound.go", "c.keepCounting(in.stream, f)\n\t\tc.sendBulk(f)", "c.keepCounting(in.stream, f)\n\t\tc.send(f)"},
}
