package natsjs

import (
	"sync"
	"time"
)

// A presence measures a component's idle time, which stands at zero while the component listens.
type presence struct {
	limit time.Duration // zero if the component never lapses

	mu        sync.Mutex
	listening bool
	active    time.Time // when it last published or listened
}

// resume sets how long the component has been idle.
func (p *presence) resume(idle time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.active = time.Now().Add(-max(idle, 0))
}

// listen says whether a connected client has a subscription.
func (p *presence) listen(listening bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listening {
		p.active = time.Now()
	}
	p.listening = listening
}

// lease is how often a listening component writes its record. Nothing else would tell
// the next client when a crashed one stopped listening.
func (p *presence) lease() time.Duration { return max(p.limit/4, saveDelay) }

// recorded returns the idle time for the component's record. It is negative by the lease
// while the component listens, so that a crash never makes it leave early.
func (p *presence) recorded() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listening {
		return -p.lease()
	}
	return time.Since(p.active)
}

func (p *presence) lapsed() bool { return p.limit > 0 && p.recorded() >= p.limit }

// due returns how soon the component may lapse, or has to renew its lease.
func (p *presence) due() time.Duration {
	if idle := p.recorded(); idle >= 0 {
		return min(p.limit-idle, p.lease())
	}
	return p.lease()
}
