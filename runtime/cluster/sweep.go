package cluster

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A sweep rests for restStep for every seatsPerStep seats, so in a small application not at all.
const seatsPerStep, restStep = 16, 2 * time.Millisecond

// A sweep is work on all the seats that each member can ask for. Requests that come in
// quick succession share one run, or n members would cost the square of n.
type sweep struct {
	app             *App
	run             func()
	resting, wanted bool
}

// request runs the sweep now, or at the end of its rest.
func (s *sweep) request() {
	if s.wanted = s.resting; s.wanted {
		return
	}
	s.run()
	rest := time.Duration(len(s.app.seats)/seatsPerStep) * restStep
	if rest == 0 {
		return
	}
	s.resting = true
	s.app.host.node.Go(func(ctx context.Context) {
		err := loop.Sleep(ctx, rest)
		if s.resting = false; s.wanted && err == nil {
			s.request()
		}
	})
}
