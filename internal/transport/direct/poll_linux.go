//go:build !race && !386 && !s390x && !go1.28

package direct

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

var (
	// pollers counts the readers that are polling. There is room for both ends of a call within one
	// process, since one that polled while the other slept would be slower than if neither did.
	pollers atomic.Int32
	started = time.Now()
	limited = sync.OnceValue(func() bool { return hasQuota(os.DirFS("/")) })
)

func claimPolling() bool {
	count := pollers.Load()
	return count < 2 && pollers.CompareAndSwap(count, count+1)
}

func hasSpareProcessor() bool {
	return min(runtime.GOMAXPROCS(0), runtime.NumCPU()) > 1 && !limited()
}

// A wait is one read's time without data.
type wait struct {
	began  time.Duration // zero unless it is being timed
	polled bool
}

// receive is try for a reader.
func (h *half) receive(fd uintptr) bool {
	ready, w := h.try(fd), &h.wait
	if !ready && w.began == 0 && h.poller.expects() {
		w.began = time.Since(started)
		if w.polled = h.poller.mayPoll(w.began, hasSpareProcessor) && claimPolling(); w.polled {
			ready = h.spin(fd)
			pollers.Add(-1)
		}
	}
	if ready && w.began != 0 {
		h.poller.waited(w.began, time.Since(started), w.polled)
		w.began = 0
	}
	return ready
}

func (h *half) spin(fd uintptr) bool {
	for spent := time.Duration(0); spent < pollTime; spent = time.Since(started) - h.wait.began {
		if runtime.Gosched(); h.try(fd) {
			return true
		}
		// A poll that has missed lets other threads have its processor, because the peer may be one of them. Sooner, it
		// would let in the thread that Go wakes to look for work, which makes the next poll miss too, and so on for good.
		if spent > payingTime {
			_, _ = unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
	}
	return h.try(fd)
}
