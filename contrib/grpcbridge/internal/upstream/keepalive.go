package upstream

import (
	"net"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// maxProbes is within what every system allows.
const maxProbes = 100

// keepAlive has TCP give a vanished host up within t.Notice. The server's kernel answers the
// probes, however busy its process is, and unlike HTTP/2's pings they count against no policy.
func keepAlive(tcp *net.TCPConn, t transport.Timings) {
	probing := t.Notice() - transport.KeepAlivePeriod
	interval := (probing / maxProbes).Truncate(time.Second) + time.Second
	// A system that lacks one of the settings keeps its default for that.
	_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: transport.KeepAlivePeriod, Interval: interval, Count: int(probing/interval) + 1})
	limitUnacknowledged(tcp, t)
}
