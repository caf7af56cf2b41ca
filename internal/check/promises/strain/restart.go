package strain

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
)

// serveAtFixedPort picks a port below those that the system hands out, so that it is still free at a restart.
func (l *Lab) serveAtFixedPort() (s Server, err error) {
	for range 5 {
		if s, err = l.Serve(fmt.Sprint("127.0.0.1:", 2000+rand.IntN(8000))); err == nil {
			break
		}
	}
	return s, err
}

// RollingRestart shuts down and restarts each of three servers, rounds times over,
// while 64 goroutines make calls that are not idempotent. None may fail.
func (l *Lab) RollingRestart(ctx context.Context, rounds int) (_ string, err error) {
	var (
		servers [3]Server
		node    = l.Client()
		group   = node.Group()
	)
	for i := range servers {
		if servers[i], err = l.serveAtFixedPort(); err != nil {
			return "", err
		}
		group.Add(node.Peer(servers[i].Addr))
	}
	var (
		callers sync.WaitGroup
		calls   atomic.Int64
		enough  atomic.Bool
	)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for range 64 {
		callers.Go(func() {
			for probe := testsvc.NewProbeClient(group); !enough.Load() && ctx.Err() == nil; calls.Add(1) {
				if _, err := probe.Echo(ctx, nil); err != nil {
					fail(fmt.Errorf("a call failed: %w", err))
				}
			}
		})
	}
	for i := 0; i < rounds*len(servers) && ctx.Err() == nil; i++ {
		s := &servers[i%len(servers)]
		// It is restarted only while it takes calls.
		for until := calls.Load() + 1000; ctx.Err() == nil && (calls.Load() < until || node.Peer(s.Addr).Member().Incarnation == 0); {
			time.Sleep(time.Millisecond)
		}
		if _, err = s.Ask("shut down"); err == nil {
			s.Kill()
			*s, err = l.Serve(s.Addr)
		}
		if err != nil {
			fail(err)
		}
	}
	enough.Store(true)
	callers.Wait()
	return fmt.Sprintf("%d restarts failed none of %d calls", rounds*len(servers), calls.Load()), context.Cause(ctx)
}
