package tcp

import (
	"time"

	"golang.org/x/sys/unix"
)

func roundTrip(fd uintptr) time.Duration {
	info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	return time.Duration(info.Rtt) * time.Microsecond
}

// losses leaves out the repeats that the peer has reported as needless. A delayed acknowledgement causes those.
func losses(fd uintptr) int {
	info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	return int(info.Total_retrans) - int(info.Dsack_dups)
}

// tuneForDistance also replaces Linux's default congestion control with BBR, where the system allows that.
// On a long link, CUBIC takes random loss for congestion, and uses a small part of the bandwidth.
func tuneForDistance(fd uintptr) {
	if name, _ := unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION); name == "cubic" {
		_ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "bbr")
	}
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) // it only affects latency
}
