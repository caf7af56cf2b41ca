//go:build unix

package rig

import (
	"syscall"
	"time"
)

// CPUTime returns the process's user and system time.
func CPUTime() time.Duration {
	var u syscall.Rusage
	Check(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}
