package tcp

import (
	"time"

	"golang.org/x/sys/unix"
)

func roundTrip(fd uintptr) time.Duration {
	info, err := unix.GetsockoptTCPConnectionInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_CONNECTION_INFO)
	if err != nil {
		return 0
	}
	return time.Duration(info.Srtt) * time.Millisecond
}

func losses(uintptr) int { return 0 }

func tuneForDistance(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) // it only affects latency
}
