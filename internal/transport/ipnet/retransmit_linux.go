package ipnet

import (
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// CapRetransmission has TCP send lost data again at least once a second, where
// Linux is 6.15 or later. Otherwise the interval doubles, and a connection can
// stay silent after an outage for as long again as the outage lasted.
func CapRetransmission(c *net.TCPConn, t transport.Timings) {
	// The kernel gives up after 15 tries. That takes 15 minutes without the cap, and 15 s with it.
	giveUpAfter := max(15*time.Minute, 2*t.Notice())
	raw, _ := c.SyscallConn()          // it fails only for a nil connection
	_ = raw.Control(func(fd uintptr) { // a closed socket needs nothing
		if unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_RTO_MAX_MS, 1000) == nil {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(giveUpAfter.Milliseconds()))
		}
	})
}
