package buffer

import (
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/status"
)

const (
	// grain is how far a share's part of the total may be out of date.
	// Without it, every call would touch that one counter four times.
	grain = 4 << 10
	// A share that holds busyBytes counts among those that divide the memory.
	busyBytes = 64 << 10
	// MinBudget is the least that Share.Budget returns.
	MinBudget = 16 << 10
)

// Memory counts the bytes that a node holds for all its peers.
type Memory struct {
	Limit      int
	used, busy atomic.Int64
}

// Used may be a little out of date; see Share.Sync.
func (m *Memory) Used() int { return int(m.used.Load()) }

// Share returns an empty share.
func (m *Memory) Share() Share { return Share{memory: m} }

// A Share counts the bytes held for one peer. Its owner guards it with a lock.
type Share struct {
	memory  *Memory
	held    int
	counted int // how much of held the total includes
}

// Held returns the share's bytes.
func (s *Share) Held() int { return s.held }

// Charge counts bytes that are now held or, with a negative n, freed.
func (s *Share) Charge(n int) {
	s.held += n
	if drift := s.held - s.counted; drift > grain || drift < -grain {
		s.Sync()
	}
}

// Sync brings the total up to date.
func (s *Share) Sync() {
	s.memory.used.Add(int64(s.held - s.counted))
	if s.held >= busyBytes && s.counted < busyBytes {
		s.memory.busy.Add(1)
	} else if s.held < busyBytes && s.counted >= busyBytes {
		s.memory.busy.Add(-1)
	}
	s.counted = s.held
}

// Afford checks that n more bytes fit the limit. What this peer already holds counts
// twice, so that the greediest peer is refused first and the others are still served.
func (s *Share) Afford(n int, side string) *status.Error {
	used, limit := s.memory.Used(), s.memory.Limit
	if used+s.held+n <= limit {
		return nil
	}
	return status.Errorf(status.ResourceExhausted, "%d more bytes are over this peer's share of the %s's memory limit of %d (%d in use, %d of them for this peer)",
		n, side, limit, used, s.held)
}

// Budget is how many bytes the peer may have waiting at this node: its part of what the others leave
// of half the limit. It shrinks as memory runs short, so that senders slow down before Afford refuses anything.
func (s *Share) Budget() int {
	free, busy := s.memory.Limit/2-(s.memory.Used()-s.counted), int(s.memory.busy.Load())
	if s.counted < busyBytes {
		busy++
	}
	return max(free/(2*max(busy, 2)), MinBudget)
}
