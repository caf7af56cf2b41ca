package main

var durableMutations = []mutation{
	// Keys.
	{"durable: a write needs the state's version", "instance.go", "change.Action, change.Value = Put, state", "change.Action, change.Value, change.If = Put, state, Always"},
	{"durable: so does an answer", "instance.go", "case bytes.Equal(state, in.stored.Value):", "case bytes.Equal(state, in.stored.Value):\nchange.If = Always"},
	{"durable: an instance ahead of the store is dropped", "instance.go", "in.stored, in.active = Record{}, nil", ""},
	{"durable: a failed call's changes are dropped", "instance.go", "in.active = nil\n", "\n"},

	// Once.
	{"durable: a receipt needs its version", "perform.go", "Key: claim.Key, If: claim.Version}", "Key: claim.Key, If: Always}"},
	{"durable: a retry always leaves a receipt", "perform.go", `claim.Retry || claim.Operation != ""`, `claim.Operation != ""`},
	{"durable: a slot is settled before it is used again", "once.go", "s.unsettled || !done && claim.Retry", "false"},
	{"durable: receipts are guarded by the lease", "once.go", "Guards: []stored.Guard{l.guard()}", "Guards: nil"},

	// Leaders.
	{"durable: a leader's calls are fenced", "once.go", "append(claim.Guards, t.guard)", "append(claim.Guards, []stored.Guard{t.guard}[:0]...)"},
	{"durable: a term ends before the lease", "lease.go", "time.Now().Add(content.Length - content.Length/5)", "time.Now().Add(3 * content.Length)"},
	{"durable: a leader's lease must be gone", "leader.go", "Key: leases + holder, If: Absent", "Key: leases + holder, If: Always"},
	{"durable: a vacancy is filled once", "leader.go", "Key: key, If: current.Version", "Key: key, If: Always"},
	{"durable: an eviction needs the version that was seen", "roster.go", "If: p.version, Action: Delete", "If: Always, Action: Delete"},
	{"durable: an evicted lease is not renewed", "lease.go", "change.If = Present", ""},

	// Fibers.
	{"durable: an operation is recorded once", "run.go", "Key: r.entryKey(r.position), If: Absent", "Key: r.entryKey(r.position), If: Always"},
	{"durable: a header is replaced only as it was read", "header.go", "If: h.version, Action: Put", "If: Always, Action: Put"},
	{"durable: a fiber's calls need its header", "replay.go", "If: r.header.version}", "If: Always}"},
	{"durable: an ID is started once", "func.go", "if h.version != Absent {", "if false {"},
	{"durable: changed code is noticed", "replay.go", "len(r.entries) > 0 && r.entries[0].Operation != operation:", "false:"},
}
