package embedded

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A credit is how long a flood of events may be held back for one subscriber, which earns
// it by taking events. So a fast subscriber loses none when it stalls for a moment, and a
// slow one delays the others very little.
type credit time.Duration

const (
	maxCredit = credit(250 * time.Millisecond)
	pause     = time.Millisecond

	// What one event earns with a publisher, which waits only for its fastest
	// subscriber, and with a client's stream, which its other subscriptions share.
	publisherCredit = credit(20 * time.Microsecond)
	streamCredit    = credit(4 * time.Microsecond)
)

func (p *credit) earn(events int, each credit) { *p = min(*p+credit(events)*each, maxCredit) }

// spend pauses once, and reports false if it cannot.
func (p *credit) spend(ctx context.Context) bool {
	if *p < credit(pause) {
		return false
	}
	*p -= credit(pause)
	return loop.Sleep(ctx, pause) == nil
}
