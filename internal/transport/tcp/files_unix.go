//go:build unix

package tcp

import (
	"math"

	"golang.org/x/sys/unix"
)

// fileShare is a quarter of the file descriptors that the process may have.
func fileShare() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt
	}
	return int(min(limit.Cur/4, math.MaxInt32))
}
