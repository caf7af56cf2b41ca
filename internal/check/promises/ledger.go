package promises

import (
	"sync/atomic"
	"unsafe"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Ledger holds the records of one run. It has no pointers into its memory and
// no locks, so processes can share a mapped file, and be killed at any moment.
type Ledger struct {
	*header
	calls []record // by number, from 1
}

type header struct {
	lastCall, lastLane, lastLife atomic.Uint32
	// A lane is the calls from one peer to one loop, which must start in order. This
	// holds the highest call number that has started in each.
	lanes [1 << 13]atomic.Uint32
	lives [1 << 10]life
}

// A life is one run of one node.
type life struct {
	// finished means that it was not killed, so each of its calls must have an outcome.
	finished atomic.Bool
	// What the hook for undelivered one-way calls was told.
	reported, reportedNotExecuted atomic.Uint32
}

type record struct {
	life, lane atomic.Uint32 // lane is zero for a call that has no order
	// returned is the highest number that had been given out when the stub returned.
	returned atomic.Uint32
	starts   atomic.Uint32
	marks    atomic.Uint32
}

// A record's marks. Each is set once and stays.
const (
	// What was asked.
	repeatable uint32 = 1 << iota
	afterHealing
	queuedOneWay

	// admitted comes before a one-way call's acknowledgement. Its start comes
	// after, so a kill can fall between the two.
	admitted

	// The outcome.
	succeeded
	notExecuted
	unknown

	// Faults that were seen as they happened.
	doubled
	insideStub
	overtaken
	garbled
	truncated

	anyOutcome = succeeded | notExecuted | unknown
)

// LedgerSize returns the bytes that the records of so many calls take.
func LedgerSize(calls int) int {
	return int(unsafe.Sizeof(header{})) + (calls+1)*int(unsafe.Sizeof(record{}))
}

// OpenLedger returns the ledger in memory, which starts out as zeros.
func OpenLedger(memory []byte) *Ledger {
	rest := memory[unsafe.Sizeof(header{}):]
	return &Ledger{
		header: (*header)(unsafe.Pointer(&memory[0])),
		calls:  unsafe.Slice((*record)(unsafe.Pointer(&rest[0])), len(rest)/int(unsafe.Sizeof(record{}))),
	}
}

// Calls returns how many calls have been begun.
func (l *Ledger) Calls() int { return int(l.lastCall.Load()) }

func (l *Ledger) mark(id, marks uint32) { l.calls[id].marks.Or(marks) }

// markIf records a fault.
func (l *Ledger) markIf(faulty bool, id, marks uint32) {
	if faulty {
		l.mark(id, marks)
	}
}

// begin numbers count calls that one stub is about to make, and returns the first.
func (l *Ledger) begin(count int, life, lane, marks uint32) uint32 {
	first := l.lastCall.Add(uint32(count)) - uint32(count) + 1
	for id := first; id < first+uint32(count); id++ {
		l.calls[id].life.Store(life)
		l.calls[id].lane.Store(lane)
		l.mark(id, marks)
	}
	return first
}

func (l *Ledger) stubReturned(id uint32) { l.calls[id].returned.Store(l.lastCall.Load()) }

// start is the first thing that a handler does.
func (l *Ledger) start(id uint32) {
	r := &l.calls[id]
	r.starts.Add(1)
	if lane := r.lane.Load(); lane != 0 {
		highest, returned := l.lanes[lane].Load(), r.returned.Load()
		l.markIf(returned != 0 && highest > returned, id, overtaken)
		l.lanes[lane].Store(max(highest, id))
	}
}

// settle records what the caller was told.
func (l *Ledger) settle(id uint32, err error) {
	outcome := unknown
	switch {
	case err == nil:
		outcome = succeeded
	case rpc.NotExecuted(err):
		outcome = notExecuted
	}
	l.markIf(l.calls[id].marks.Or(outcome)&anyOutcome != 0, id, doubled)
}
