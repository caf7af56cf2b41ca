package natsjs

import (
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	leastBudget = 64 << 10
	mostBudget  = 4 << 20
	leastFetch  = 4 << 10
	mostAudits  = 32
	// sizeMemory is how long the size of a large event counts in the cost of an audit.
	sizeMemory = 10 * time.Second
)

// A budget bounds the bytes that a connection has asked for and not yet got. The
// server hangs up once it holds max_pending of them. It does not tell clients that
// limit, but it does tell max_payload, which is never higher.
type budget struct {
	// standing is for pulls that wait for events, fetching for those that take what
	// is there, and auditing for the answers of audits, which can hold an event each.
	standing, fetching, auditing allowance

	mu sync.Mutex
	// largest is the size of the largest recent event, and seen is when it came.
	largest int
	seen    time.Time
}

// An allowance is a number of bytes, which is handed out in the order of asking.
type allowance struct {
	*semaphore.Weighted
	size int
}

func newAllowance(size int) allowance { return allowance{semaphore.NewWeighted(int64(size)), size} }

func newBudget(maxPayload int64) *budget {
	size := int(min(max(maxPayload, leastBudget), mostBudget))
	return &budget{standing: newAllowance(size / 4), fetching: newAllowance(size / 4 * 3), auditing: newAllowance(size)}
}

// stand reserves bytes for a waiting pull, given the number of feeds. It returns zero if none are left.
func (b *budget) stand(feeds int) int {
	share := b.standing.size / (2 * feeds)
	if !b.standing.TryAcquire(int64(share)) {
		return 0
	}
	return share
}

// nextFetch returns how much to take for the fetch after a pull of asked bytes.
// That is at most half of the allowance, or all of it for one event of any size.
func (b *budget) nextFetch(asked int, got pullResult) int {
	half := b.fetching.size / 2
	switch {
	case got.largest > half, got.bytes == 0 && asked >= half:
		return b.fetching.size
	case got.bytes == 0:
		return min(max(8*asked, leastFetch), half)
	}
	return min(max(4*got.bytes, leastFetch), half)
}

// noteEvent takes in the size of an event in the stream.
func (b *budget) noteEvent(size int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if size >= b.largest || time.Since(b.seen) > sizeMemory {
		b.largest, b.seen = size, time.Now()
	}
}

// auditCost is the bytes that an audit reserves. Its answers can hold an event, in base64.
func (b *budget) auditCost() int {
	b.noteEvent(0)
	b.mu.Lock()
	defer b.mu.Unlock()
	return min(max(b.largest/3*4, b.auditing.size/mostAudits), b.auditing.size)
}
