package watch

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

type call struct {
	ctx       context.Context
	entry     Entry[call]
	abandoned time.Time
}

func TestCallsAreAbandonedWhenTheirContextsEnd(t *testing.T) {
	for _, c := range []struct {
		name            string
		polled, removed bool
		cancelAt, want  time.Duration
	}{
		{name: "registered", cancelAt: time.Millisecond, want: time.Millisecond},
		{name: "polled", polled: true, cancelAt: time.Millisecond, want: pollPeriod},
		{name: "polled until it is old", polled: true, cancelAt: time.Second + 1, want: time.Second + 1},
		{name: "removed", removed: true},
		{name: "removed while polled", polled: true, removed: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &Set[call]{Host: sched.System, Lock: new(sync.Mutex), Inspect: func(c *call) (context.Context, *Entry[call]) { return c.ctx, &c.entry }}
				s.Abandon = func(c *call, _ *status.Error) {
					c.abandoned = time.Now()
					s.Remove(&c.entry)
				}
				ctx, cancel := context.WithCancel(t.Context())
				calls, want := []*call{{ctx: ctx}, {ctx: ctx}}, time.Now().Add(c.want)
				s.Lock.Lock()
				for _, each := range calls {
					if c.polled {
						s.Poll(each, &each.entry)
					} else {
						s.Register(each)
					}
					if c.removed {
						s.Remove(&each.entry)
						want = time.Time{}
					}
				}
				s.Lock.Unlock()
				time.Sleep(c.cancelAt)
				cancel()
				time.Sleep(time.Minute)
				s.Lock.Lock()
				defer s.Lock.Unlock()
				if !calls[0].abandoned.Equal(want) || !calls[1].abandoned.Equal(want) || len(s.shared) > 0 || s.polling {
					t.Errorf("abandoned at %v and %v, not %v, leaving %d registrations", calls[0].abandoned, calls[1].abandoned, want, len(s.shared))
				}
			})
		})
	}
}
