package rig

import (
	"syscall"
	"time"
)

// CPUTime returns the process's user and system time, plus a constant.
func CPUTime() time.Duration {
	var created, exited, kernel, user syscall.Filetime
	Check(syscall.GetProcessTimes(Must(syscall.GetCurrentProcess()), &created, &exited, &kernel, &user))
	return time.Duration(kernel.Nanoseconds() + user.Nanoseconds())
}
