package upstream

import (
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

// windowCheckPeriod is well under the shortest Notice.
const windowCheckPeriod = time.Second

// limitUnacknowledged sets the user timeout, because TCP sends no keep-alives while it has data to send.
//
// Linux also counts against that timeout the time for which the server's window is shut, although the
// server answers every probe. That would cut off a server that is too busy to read, so it is lifted meanwhile.
func limitUnacknowledged(conn *net.TCPConn, t transport.Timings) {
	ipnet.CapRetransmission(conn, t)
	raw, _ := conn.SyscallConn() // it fails only for a nil connection
	var check func()
	check = func() {
		_ = raw.Control(func(fd uintptr) { // the checks end with the socket
			timeout := t.Notice()
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			if err == nil && info.Notsent_bytes > 0 && (info.Unacked == 0 || info.Snd_wnd == 0) {
				timeout = 0
			}
			if unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds())) == nil {
				time.AfterFunc(windowCheckPeriod, check)
			}
		})
	}
	check()
}
