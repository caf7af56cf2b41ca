package cluster

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// After each run, a throttle rests for restStep per addrsPerStep addresses. In a small application it does not rest.
const addrsPerStep, restStep = 16, 2 * time.Millisecond

// A throttle limits how often some work on all the listings is done. Each member can ask for
// it, so requests that come close together share one run. Otherwise n members would cost n².
type throttle struct {
	app             *App
	run             func()
	resting, wanted bool
}

// request does the work now, or at the end of the rest.
func (t *throttle) request() {
	if t.wanted = t.resting; t.wanted {
		return
	}
	t.run()
	rest := time.Duration(len(t.app.listings)/addrsPerStep) * restStep
	if rest == 0 {
		return
	}
	t.resting = true
	t.app.host.node.Go(func(ctx context.Context) {
		err := loop.Sleep(ctx, rest)
		if t.resting = false; t.wanted && err == nil {
			t.request()
		}
	})
}
