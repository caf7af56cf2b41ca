package engine

import (
	"cmp"
	"math"
)

// Limits bound what a node takes on. A zero field has its default.
type Limits struct {
	Message            int
	Metadata           int
	Handlers           int
	ConnectionHandlers int
	ConnectionStreams  int
	QueuedBytes        int
	Connections        int
	Memory             int
}

// MaxMetadata keeps a frame with metadata under the frame size limit.
const MaxMetadata = 1 << 20

const defaultStreams = 1 << 14

func (l Limits) withDefaults() Limits {
	l.Message = cmp.Or(l.Message, 64<<20)
	l.Metadata = cmp.Or(l.Metadata, 16<<10)
	l.Handlers = cmp.Or(l.Handlers, 1<<17)
	l.ConnectionHandlers = cmp.Or(l.ConnectionHandlers, 1<<15)
	l.ConnectionStreams = cmp.Or(l.ConnectionStreams, defaultStreams)
	l.QueuedBytes = cmp.Or(l.QueuedBytes, 64<<20)
	l.Connections = cmp.Or(l.Connections, 1<<15)
	l.Memory = cmp.Or(l.Memory, max(1<<30, 8*min(l.Message, math.MaxInt/8)))
	// Each running handler is charged callOverhead, which must not get its sender's next calls refused.
	l.Handlers = min(l.Handlers, max(l.Memory/(4*callOverhead), 1))
	return l
}

// Fixed by the protocol.
const (
	// callOverhead and itemOverhead are what a message costs in credit beyond
	// its bytes, so that empty messages are bounded too.
	callOverhead = 256
	itemOverhead = 64
	// The credit that a sender starts with, if its budget allows.
	orderedWindow = 4 << 20
	bulkWindow    = 16 << 20
	streamWindow  = 256 << 10
)

// Chosen by this implementation.
const (
	maxStreamWindow = 8 << 20
	// maxGrowth is how much the windows of one connection's streams may grow in all.
	maxGrowth = 64 << 20
	// A stream's sender waits while this much of it is unwritten.
	maxUnsentItems = 128 << 10
	// maxTurns is how many turns an inbox asks for at once.
	maxTurns = 64
	// Calls wait to start while more than this is waiting to be written.
	maxUnsent      = 4 << 20
	maxUnsentLarge = 32 << 20
	minUnsentLarge = 4
	// A peer can stay within its credit and see no more refusals than this.
	maxUnsentRefusals = 1 << 18
	// What a peer may make a connection remember.
	maxDeclared = 32 << 20
	maxWindows  = 1 << 16
)
