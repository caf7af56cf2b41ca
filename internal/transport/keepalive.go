package transport

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// pingPeriod is shorter than KeepAlivePeriod, because TCP takes up to a second to send a lost ping again.
const pingPeriod = time.Second

// A KeepAlive watches over a connection that does not keep itself alive.
type KeepAlive struct {
	heard atomic.Bool
	stop  func() bool
}

// Heard notes that something has been read.
func (k *KeepAlive) Heard() { k.heard.Store(true) }

// Start calls ping from time to time, or gone once the peer has been silent for too long.
// Lock is held around those two, and must be held around Start and Stop.
func (k *KeepAlive) Start(host sched.Host, t Timings, lock sync.Locker, ping func(), gone func(silence time.Duration)) {
	const checkPeriod = pingPeriod / 2
	watch, pingDue := NewWatch(t, checkPeriod), true
	var check func()
	check = func() {
		lock.Lock()
		defer lock.Unlock()
		switch silence, tooLong := watch.Check(k.heard.Swap(false)); {
		case k.stop == nil:
		case tooLong:
			gone(silence)
		default:
			if pingDue = !pingDue; pingDue {
				ping()
			}
			k.stop = host.AfterFunc(watch.Next(checkPeriod), check)
		}
	}
	k.stop = host.AfterFunc(watch.Next(checkPeriod), check)
}

// Stop may come without Start.
func (k *KeepAlive) Stop() {
	sched.StopAll(k.stop)
	k.stop = nil
}
