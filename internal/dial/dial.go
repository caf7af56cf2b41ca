// Package dial decides when a peer is dialled: it backs off after failures, and stops
// backing off when the peer dials in. It also reads addresses.
package dial

import (
	"context"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

const (
	minBackoff = 50 * time.Millisecond
	// headStart is how long an attempt has to itself before a second may start beside it.
	headStart = 100 * time.Millisecond
)

// Config ties a Dialer to its peer.
type Config struct {
	Host sched.Host
	// Closing ends all attempts.
	Closing    context.Context
	MaxBackoff time.Duration
	// Lock must be held around the Dialer's methods. It is not held around Dial and Done.
	Lock sync.Locker
	Dial func(context.Context) (transport.Conn, error)
	// Done is given the outcome of each Start, and must call Succeeded or Failed.
	Done func(transport.Conn, error)
}

// A Dialer is how far a peer is with getting a connection.
type Dialer struct {
	Config
	dialing bool
	// The attempts that wait for their turn or for the transport. The second
	// starts if the peer dials in, since the first may have begun while it was down.
	first, second *attempt
	failures      int
	err           *status.Error
	notBefore     time.Time
	// home is where the peer said that it listens, when it was last connected.
	home    string
	guesses guesses
}

// An attempt is one dial, on behalf of all the calls that wait.
type attempt struct {
	begins time.Time
	cancel context.CancelFunc
	// takesOver says that the calls wait for this attempt if the first one fails.
	takesOver bool
}

func (a *attempt) stop() {
	if a != nil {
		a.cancel()
	}
}

// Dialing reports whether a dial is under way, or waiting for its turn.
func (d *Dialer) Dialing() bool { return d.dialing }

// Err returns why the last dial failed, if it did.
func (d *Dialer) Err() *status.Error { return d.err }

// Start dials once any back-off is over, unless a dial is under way.
func (d *Dialer) Start() { d.startAfter(0) }

// StartSoon is Start with a short pause, so that a server which hangs up at once is not dialled without rest.
func (d *Dialer) StartSoon() { d.startAfter(d.backoff(1)) }

func (d *Dialer) startAfter(pause time.Duration) {
	if !d.dialing {
		d.dialing = true
		d.first = d.attempt(max(pause, time.Until(d.notBefore)))
	}
}

// Succeeded ends a dial. Home is where the peer listens, as Home spells it.
func (d *Dialer) Succeeded(home string) { d.dialing, d.failures, d.err, d.home = false, 0, nil, home }

// Failed ends a dial, and delays the next.
func (d *Dialer) Failed(err *status.Error) {
	d.dialing, d.err, d.notBefore = false, err, time.Now().Add(d.backoff(d.failures))
	d.failures++
}

// backoff returns the wait after a dial that had so many failures before it.
func (d *Dialer) backoff(failures int) time.Duration {
	half := min(minBackoff<<min(failures, 30), d.MaxBackoff) / 2
	return half + time.Duration(d.Host.Uint64()%uint64(half))
}

func (d *Dialer) attempt(pause time.Duration) *attempt {
	ctx, cancel := context.WithCancel(d.Closing)
	a := &attempt{begins: time.Now().Add(pause), cancel: cancel}
	d.Host.Go(sched.Plumbing, func() {
		dialled, err := d.dialAfter(ctx, pause)
		cancel()
		if d.decides(a, err) {
			d.Done(dialled, err)
		} else if err == nil {
			dialled.Close("another attempt connected first")
		}
	})
	return a
}

func (d *Dialer) dialAfter(ctx context.Context, pause time.Duration) (transport.Conn, error) {
	if pause > 0 {
		if err := sched.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
	return d.Dial(ctx)
}

// decides reports whether a's outcome is that of the dial. Only one attempt may
// greet the peer, or it would supersede the other's connection.
func (d *Dialer) decides(a *attempt, err error) bool {
	d.Lock.Lock()
	defer d.Lock.Unlock()
	switch {
	case a != d.first && a != d.second:
		return false
	case err != nil && a == d.second:
		d.second = nil
		return false
	case err != nil && d.second != nil && d.second.takesOver:
		d.first, d.second = d.second, nil
		return false
	}
	d.first.stop()
	d.second.stop()
	d.first, d.second = nil, nil
	return true
}
