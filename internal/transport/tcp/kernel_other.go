//go:build !linux && !darwin

package tcp

import "time"

func roundTrip(uintptr) time.Duration { return 0 }

func losses(uintptr) int { return 0 }

func tuneForDistance(uintptr) {}
