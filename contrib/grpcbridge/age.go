package grpcbridge

import (
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
)

// A connectionAge follows an HTTP connection towards rpc.MaxConnectionAge.
type connectionAge struct {
	limit time.Duration // zero for none

	mu    sync.Mutex
	since time.Time
}

func (a *connectionAge) start(node *engine.Node) { a.limit, a.since = node.ConnectionAge(), time.Now() }

// reached reports that the connection should end. It then starts anew, because
// the next connection may come from the same address, as on a Unix socket.
func (a *connectionAge) reached() bool {
	if a.limit == 0 {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	old := time.Since(a.since) >= a.limit
	if old {
		a.since = time.Now()
	}
	return old
}
