package cluster

import "time"

// Skew sets a's Lamport clock as a system clock that is d ahead would have.
func Skew(a *App, d time.Duration) { a.clock.Observe(uint64(time.Now().Add(d).UnixMicro())) }

// Digest names a's present view.
func Digest(a *App) uint64 { return a.view.Load().digest }
