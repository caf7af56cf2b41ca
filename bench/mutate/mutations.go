package main

var mutations = []mutation{
	// Order.
	{"a new connection supersedes the old", "engine/registry.go", "older.supersede()", ""},
	{"a redial waits for Started", "engine/dial.go", " && p.retiring == nil", ""},
	{"Started waits for the queued calls", "engine/drain.go", "return b.length > 0", "return false"},
	{"a large ordered request keeps its place", "engine/arrival.go", "if f.Window&1 != 0 || b.loop == nil {", "if true {"},
	{"only a waiting caller's request is unordered", "engine/outbound.go", "c.unordered && c.body.Size()", "c.body.Size()"},

	// At most once, and NotExecuted.
	{"a lost connection's calls have an unknown outcome", "engine/conn.go", "c.settle(call, unknown)", "c.settle(call, status.Failure(unknown, true))"},
	{"a sent call that is cancelled may have run", "engine/call.go", "c.conn.settle(c, status.Failure(err, false))", "c.conn.settle(c, status.Failure(err, true))"},
	{"a handler's error never sets NotExecuted", "engine/serve.go", "status.Encode(err, !in.accepted)", "status.Encode(err, !in.accepted || func() bool { e, ok := err.(interface{ Unwrap() error }); if !ok { return false }; inner, ok := e.Unwrap().(*status.Error); return ok && inner.Unstarted }())"},
	{"only idempotent calls are retried", "group/balance.go", "!err.Unstarted && b.method.Idempotent && ", "!err.Unstarted && "},
	{"only idempotent calls are hedged", "group/balance.go", "b.method.Idempotent && b.stream == nil", "b.stream == nil"},
	{"a group reports the attempt that may have run", "group/balance.go", "b.failed == nil || b.failed.Failure().Unstarted", "true"},

	// One-way calls.
	{"the hook hears of lost one-way calls", "call/oneway.go", "c.Node().ReportUndelivered(c.From(), c.Method(), err)", ""},
	{"Flush reports lost one-way calls", "ledger/ledger.go", "return f.outcomes.report()", "return nil"},
	{"Flush is NotExecuted only if all its calls were", "ledger/ledger.go", "s.started+s.unknown == 0", "s.refused > 0"},
	{"a queued one-way call ignores cancellation", "call/oneway.go", "engine.NobodyWatches", "engine.EngineWatches"},

	// Exactly one outcome.
	{"a lost connection fails its calls", "engine/conn.go", "c.settle(call, unknown)", "_, _ = call, unknown"},
	{"a failed dial fails the calls that wait", "engine/dial.go", "p.failBacklog(err)", "for c := p.backlog.pop(); c != nil; c = p.backlog.pop() { p.lock.watches.Remove(&c.watch); c.state = callFinished }"},
	{"a lost connection is dialled again", "engine/conn.go", "c.allowRedial()", ""},
	{"a callback runs once", "group/broadcast.go", "b.listeners = append(b.listeners, listen)", "b.listeners = append(b.listeners, listen, listen)"},
	{"a callback never runs inside its stub", "engine/receiver.go", "c.loop.Post(c.task)", "if sched.CurrentLoop() == c.loop { c.task.Run() } else { c.loop.Post(c.task) }"},
	{"a quorum's stragglers ignore cancellation", "group/broadcast.go", "if b.detached || ", "if true || "},
	{"a drained connection waits for its replies", "engine/drain.go", "c.inbound.Len() > 0 || c.outgoing() > 0", "false"},

	// Messages and streams.
	{"a large message's parts follow each other", "mux/bulk.go", "p.data.View(p.sent, p.sent+size)", "p.data.View(0, size)"},
	{"a failed call's stream ends with its error", "call/stream.go", "c.Stream().Finish(err)", "c.Stream().Finish(io.EOF)"},
	{"a request stream that fails is not completed", "call/stream.go", "err == nil && s.parent.Err() == nil", "true"},
	{"a response stream that is stopped is not completed", "call/items.go", "cmp.Or(in.Context().Err(), ctx.Err()); err != nil", "cmp.Or(in.Context().Err(), ctx.Err()); false"},
	{"a stream's reply follows its items", "engine/serve.go", "c.sendBulk(f)", "c.send(f)"},

	// Detours.
	{"a lane repeats what its road has lost", "detour/unconfirmed.go", "slices.Concat(buffer.Chain{first}, u.batches)", "slices.Concat(buffer.Chain{first})"},
	{"a sender's leftovers do not hide later frames", "engine/lane.go", "l.rest, l.missed = w, true", "l.rest = w; l.Wake()"},
}
