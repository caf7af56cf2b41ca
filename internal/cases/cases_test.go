package cases_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/cases"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A stock is a source of tokens.
type stock struct {
	mu                     sync.Mutex
	changed                sched.Cond
	left, taken, listeners int
}

func (s *stock) add(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left += n
	s.changed.Broadcast()
}

func (s *stock) Ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.left > 0
}

func (s *stock) Try() (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := min(s.left, 1)
	s.left, s.taken = s.left-n, s.taken+n
	return n > 0, nil
}

func (s *stock) Notify(wake func()) func() {
	s.listen(1)
	stop := s.changed.Notify(&s.mu, wake)
	return func() { stop(); s.listen(-1) }
}

func (s *stock) listen(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners += n
}

func TestRivalsTakeOneEach(t *testing.T) {
	const rivals, each = 4, 2000
	var s stock
	var all sync.WaitGroup
	for range rivals {
		all.Go(func() {
			for range each {
				if err := loop.Select(t.Context(), cases.New(&s), loop.NewChan[int](0).OnRecv(nil)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range rivals * each {
		s.add(1)
		loop.Yield()
	}
	if all.Wait(); s.taken != rivals*each || s.listeners != 0 {
		t.Errorf("%d were taken, and %d still listen", s.taken, s.listeners)
	}
}

func TestNeedlessWakingDoesNotPutOffATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s stock
		for i := range 20 {
			defer time.AfterFunc(time.Duration(i)*300*time.Millisecond, func() { s.add(0) }).Stop()
		}
		start := time.Now()
		err := loop.Select(context.Background(), cases.New(&s), loop.Timeout(time.Second, nil))
		if took := time.Since(start); err != nil || took != time.Second || s.listeners != 0 {
			t.Errorf("Select returned %v after %v, and %d still listen", err, took, s.listeners)
		}
	})
}
