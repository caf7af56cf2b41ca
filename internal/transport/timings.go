package transport

import "time"

// The timers of QUIC, which the simulated network keeps too.
const (
	// HandshakeSilence is how long a dial waits for an answer.
	HandshakeSilence = 5 * time.Second
	// A vanished peer is noticed after KeepAlivePeriod + IdleTimeout at most.
	KeepAlivePeriod = 2 * time.Second
	IdleTimeout     = 6 * time.Second
)
