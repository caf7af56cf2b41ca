package dial

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

func TestAddressesAreTakenApart(t *testing.T) {
	for address, want := range map[string]Address{
		"h:1":             {HostPort: "h:1", AnyRun: "h:1"},
		"a@b#c@h:1#ff":    {Identity: "a@b#c", HostPort: "h:1", Incarnation: 255, AnyRun: "a@b#c@h:1"},
		"me@grpc://h:443": {Identity: "me", Scheme: "grpc", HostPort: "h:443", AnyRun: "me@grpc://h:443"},
	} {
		if got, err := ParseAddress(address); got != want || err != nil {
			t.Errorf("%s gives %+v, %v", address, got, err)
		}
	}
	for _, address := range []string{"@h:1", "h:1#xyz"} {
		if _, err := ParseAddress(address); err == nil {
			t.Errorf("%s is taken", address)
		}
	}
	if home := Home("[::]:7", "127.0.0.1:999"); home != "localhost:7" {
		t.Errorf("the home is %q", home)
	}
}

// failing returns a dialer that fails and starts again until the test ends, and a count of its dials.
func failing(t *testing.T) (d *Dialer, dials *atomic.Int32) {
	d, dials = new(Dialer), new(atomic.Int32)
	d.Config = Config{Host: sched.System, Closing: t.Context(), MaxBackoff: time.Minute, Lock: new(sync.Mutex),
		Dial: func(context.Context) (transport.Conn, error) {
			dials.Add(1)
			return nil, io.EOF
		},
		Done: func(_ transport.Conn, err error) {
			d.Lock.Lock()
			defer d.Lock.Unlock()
			if d.Failed(status.Failure(err, true)); t.Context().Err() == nil {
				d.Start()
			}
		},
	}
	d.Lock.Lock()
	defer d.Lock.Unlock()
	d.Start()
	return d, dials
}

func TestDialsBackOffUpToTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, dials := failing(t)
		time.Sleep(time.Hour)
		// About ten while the wait doubles, and then one every 30 to 60 s.
		if count := dials.Load(); count < 65 || count > 135 {
			t.Errorf("%d dials in an hour", count)
		}
	})
}

func TestOnlyALikelyCallerEndsTheBackOff(t *testing.T) {
	for name, c := range map[string]struct {
		address string
		caller  Caller
		dials   int32
	}{
		"by its address":    {"Host:1", Caller{Home: "host:1"}, 10},
		"another identity":  {"a@host:1", Caller{Identity: "b", Home: "host:1"}, 0},
		"another run":       {"host:1#1", Caller{Incarnation: 2, Home: "host:1"}, 0},
		"through a proxy":   {"proxy:1", Caller{Home: "host:1"}, 4},
		"through a foreign": {"grpc://host:1", Caller{Home: "host:1"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d, dials := failing(t)
				time.Sleep(time.Hour)
				synctest.Wait()
				before := dials.Load()
				for range 10 {
					d.Lock.Lock()
					d.Recognize(c.address, c.caller)
					d.Lock.Unlock()
					synctest.Wait()
				}
				if got := dials.Load() - before; got != c.dials {
					t.Errorf("ten connections from the caller cause %d dials, not %d", got, c.dials)
				}
			})
		})
	}
}
