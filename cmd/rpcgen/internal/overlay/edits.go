package overlay

// An edit replaces every match of a regular expression in some files of the standard library, and must find one.
// No edit adds a line, so stack traces and debuggers still point at the right place.
type edit struct{ files, old, new string }

// atStart puts a statement first in each function whose declaration starts like signature.
func atStart(files, signature, statement string) edit {
	return edit{files, `(?m)^func ` + signature + `.*\{$`, "$0 " + statement + ";"}
}

func addField(file, structure, field string) edit {
	return edit{file, `(?ms)^(type ` + structure + ` struct \{.*?\n)\}$`, "${1}" + field + " }"}
}

var edits = []edit{
	// Which goroutine runs. A new field of g goes last, where it moves none that others read by offset.
	addField("runtime/runtime2.go", "g", "sim simG"),
	addField("runtime/synctest.go", "synctestBubble", "sim *simulation"),
	{"runtime/synctest.go", `gp\.bubble\.waiter = gp\n\tunlock\(&gp\.bubble\.mu\)`, "$0; simHandOver(gp.bubble)"},
	atStart("runtime/proc.go", `ready\(`, "if simHolds(gp) { return }; follows := simFollows(gp)"),
	{"runtime/proc.go", `(runqput\(mp\.p\.ptr\(\), gp, next\)\n\t)wakep\(\)`, "${1}if !follows { wakep() }"},
	atStart("runtime/proc.go", `newproc\(`, "if simGo(fn, sys.GetCallerPC()) { return }"),
	{"runtime/proc.go", `newg\.bubble = callergp\.bubble`, "$0; if newg.bubble != nil { newg.sim.owner = callergp.sim.owner }"},
	atStart("runtime/proc.go", `gdestroy\(`, "gp.sim = simG{}"),
	// The runtime's own yields depend on real time, so they keep the turn.
	{"runtime/*.go", `(?m)^(\s+)Gosched\(\)`, "${1}mcall(gosched_m)"},
	atStart("runtime/proc.go", `Gosched\(`, "if simYield() { return }"),
	// The collector's workers must meet no call after gopark, because a call can be preempted.
	atStart("runtime/proc.go", `gopark\(`, "if getg().sim.owner != nil { reason = simReason(reason) }"),
	{"runtime/proc.go", `mcall\(park_m\)`, "$0; if gp.sim.owner != nil { simResumed(reason) }"},

	// Locks and channels.
	{"sync/*mutex.go", `(func \((?:m|rw) \*(?:RW)?Mutex\) |rw\.w\.)((?:Try)?R?(?:Lock|Unlock)\(\))`, "${1}real$2"},
	atStart("runtime/chan.go", `(?:chansend1|chanrecv[12]|selectnbsend|selectnbrecv|closechan)\(`, "simChannel(sys.GetCallerPC())"),
	atStart("runtime/select.go", `selectgo\(`, "simChannel(sys.GetCallerPC())"),
	{"runtime/select.go", `cheaprandn\(uint32\(norder \+ 1\)\)`, "simOrder() % uint32(norder+1)"},

	// Clocks and timers.
	addField("runtime/time.go", "timer", "simOwner *simOwner"),
	atStart("runtime/time.go", `time_runtimeNow\(`, "if s := simCurrent(); s != nil { return s.now() }"),
	{"time/time.go", `mono -= startNano`, "if !runtimeIsBubbled() { $0 }"},
	{"runtime/time.go", `gp\.sleepWhen = when`, "gp.sleepWhen = simWhen(t, when)"},
	{"runtime/time.go", `t\.modify\(when, period, f, arg, 0\)`, "when = simWhen(&t.timer, when); $0"},
	atStart("runtime/time.go", `resetTimer\(`, "when = simWhen(&t.timer, when)"),
	{"runtime/time.go", `\tf\(arg, seq, delay\)`, "\tsimFire(t, f, arg, seq, delay)"},
	{"runtime/time.go", `t\.rand = cheaprand\(\)`, "t.rand = simOrder()"},

	// Maps. Every hash is fixed, because a map that was made before a run can be read in it.
	{"internal/runtime/maps/*.go", `, m\.seed([,)])`, ", 0$1"},
	{"runtime/alg.go internal/runtime/maps/runtime_alg.go", `(key\[i\] = (?:uintptr\()?)bootstrapRand\(\)`, "${1}uint64(i+1) * 0x9e3779b97f4a7c15"},
	{"internal/sync/hashtriemap.go", `ht\.seed = uintptr\(runtime_rand\(\)\)`, "ht.seed = 0"},
	{"internal/runtime/maps/table.go", `it\.clearSeq = m\.clearSeq`, "$0; it.simStart()"},
	atStart("internal/runtime/maps/table.go", `\(it \*Iter\) Next\(`, "if it.dirIdx == simOrdered { it.simNext(); return }"),
	atStart("internal/runtime/maps/*.go", `(?:runtime_mapassign|\(m \*Map\) PutSlot)\(`, "simAssign(typ, key)"),
	atStart("internal/runtime/maps/*.go", `runtime_mapassign_fast(?:32|64)ptr\(`, "simAssign(typ, unsafe.Pointer(&key))"),
	atStart("runtime/map.go", `mapIterStart\(`, "simNoteMapSite(sys.GetCallerPC())"),
	addField("sync/map.go", "Map", "simHasPointers bool"),
	atStart("sync/map.go", `\(m \*Map\) (?:Store|LoadOrStore|Swap)\(`, "m.simPut(key)"),
	atStart("sync/map.go", `\(m \*Map\) Range\(`, "if m.simRange(f) { return }"),

	// Atomic types and sync.Map. A method knows its caller only if it is not inlined. That directive replaces the last line of its comment.
	{"sync/atomic/type.go sync/atomic/value.go sync/map.go", `(?m)^//.*\n(func \((\w) \*[\w\[\]]+\) [A-Z].*? \{)`, "//go:noinline\n$1 runtime.SimAtomic(unsafe.Pointer($2), sys.GetCallerPC());"},
	{"sync/atomic/type.go sync/atomic/value.go", `(?m)^package atomic$`, `$0; import ("internal/runtime/sys"; "runtime")`},
	{"sync/map.go", `(?m)^package sync$`, `$0; import ("internal/runtime/sys"; "runtime"; "unsafe")`},

	// Random numbers.
	{"math/rand/rand.go math/rand/v2/rand.go hash/maphash/*.go", `(linkname runtime_rand runtime\.)rand`, "${1}simRand"},
	atStart("crypto/internal/fips140/drbg/rand.go", `Read\(`, "if simRead(b) { return }"),

	// What would pass from one run to the next.
	{"sync/once.go", `(?m)^\t\tf\(\)$`, "\t\tsimOnce(o, f)"},
	atStart("sync/pool.go", `\(p \*Pool\) Put\(`, "if runtime.Simulated() { return }"),
	atStart("sync/pool.go", `\(p \*Pool\) Get\(`, "if runtime.Simulated() { if p.New == nil { return nil }; return p.New() }"),
	atStart("runtime/mfinal.go", `SetFinalizer\(`, "if finalizer != nil && simDropsFinalizer(sys.GetCallerPC()) { return }"),
	atStart("runtime/mcleanup.go", `AddCleanup\[`, "if simDropsFinalizer(sys.GetCallerPC()) { return Cleanup{} }"),
	{"runtime/proc.go", `(?m)^\tfn := main_main`, "\tsimListGlobals(); fn := main_main"},

	// Deaths.
	{"runtime/panic.go", `preprintpanics\(&p\)`, "simDied(e, false); $0"},
	atStart("runtime/proc.go", `os_beforeExit\(`, "simDied(exitCode, true)"),
	{"runtime/traceback.go", `print\(", synctest bubble ", bubble\.id\)`, "simPrintName(bubble); $0"},
}
