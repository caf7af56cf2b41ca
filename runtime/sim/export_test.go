package sim

import "testing"

// TraceOf returns one seed's whole trace, steps included, and a hash of it and of the bytes sent.
func TraceOf(t *testing.T, seed uint64, body func(*World)) (string, uint64) {
	w := newSession(t, body, nil).execute(plan{seed: seed, traced: true}, nil)
	if f := w.outcome.failed(); f != nil {
		t.Fatalf("seed %d: %s\n%s", seed, f.message, f.detail)
	}
	if o := w.outsiders.first.Load(); o != nil {
		t.Fatalf("seed %d: %s\n%s", seed, o.what, o.stack)
	}
	text := w.tracer.events.String()
	return text, mix(w.scheduler.digest.Load(), hashOf(text))
}

// Livelock lowers the number of steps that make one.
func Livelock(steps int) Option { return Option{func(s *settings) { s.livelock = steps }} }
