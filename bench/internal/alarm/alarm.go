//go:build linux

// Package alarm waits for short times exactly. In an idle process, time.Sleep
// rounds up to a millisecond.
package alarm

import (
	"cmp"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An Alarm is a timer of the kernel's, for one goroutine. A wait costs one
// system call and one wake-up, and holds no thread.
type Alarm struct{ file *os.File }

func New() (Alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return Alarm{}, err
	}
	return Alarm{os.NewFile(uintptr(fd), "alarm")}, nil
}

// Wait returns once due has passed.
func (a Alarm) Wait(due time.Time) error {
	raw, err := a.file.SyscallConn()
	if err != nil {
		return err
	}
	// Setting the timer clears it, so it is never read.
	waitErr := raw.Read(func(fd uintptr) (done bool) {
		left := time.Until(due)
		if left > 0 {
			err = unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(left))}, nil)
		}
		return left <= 0 || err != nil
	})
	return cmp.Or(err, waitErr)
}
