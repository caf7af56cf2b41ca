package embedded

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// Patience is how long a flood of events may be held back for a subscriber. It is
// earned by taking events, so a fast subscriber loses none when it is kept from
// running for a moment, and a slow one holds up next to nothing.
type patience time.Duration

const (
	maxPatience = patience(250 * time.Millisecond)
	pause       = time.Millisecond

	// What one event earns with a publisher, which waits only for its fastest
	// subscriber, and with a client's stream, which its other subscriptions share.
	publisherPatience = patience(20 * time.Microsecond)
	streamPatience    = patience(4 * time.Microsecond)
)

func (p *patience) earn(events int, each patience) { *p = min(*p+patience(events)*each, maxPatience) }

// spend pauses once, and reports false if it cannot.
func (p *patience) spend(ctx context.Context) bool {
	if *p < patience(pause) {
		return false
	}
	*p -= patience(pause)
	return loop.Sleep(ctx, pause) == nil
}
