package transport_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// connectOverQUIC connects new nodes in an isolated test. On a busy machine, they could otherwise fall back to TCP.
func (l *lab) connectOverQUIC(addr string, nodes int) (peers []*rpc.Peer) {
	command(l.T, "nft", "table inet udp_only { chain c { type filter hook input priority 0; meta l4proto tcp drop; }; }")
	defer command(l.T, "nft", "delete table inet udp_only")
	for range nodes {
		peer := l.logging().Peer(addr)
		l.ok(peer.Connect(l.Context()))
		peers = append(peers, peer)
	}
	return peers
}

func TestSmallCallsLeaveARoadThatLosesAPacket(t *testing.T) {
	isolated(t, func() {
		l := &lab{T: t, key: rpc.NewKey()}
		peer := l.connectOverQUIC(l.serve("127.0.0.1:7000", nil).Addr(), 1)[0]
		l.callUntil(movedToTCP, echo(peer, 10))
		// A packet is dropped now and then, which TCP repeats before the road counts as stalled.
		command(t, "nft", "table inet t { chain c { type filter hook input priority 0; tcp dport 7000 tcp flags psh limit rate 1/second burst 1 packets drop; }; }")
		l.callUntil(backOnQUIC, echo(peer, 1000))
	})
}

func TestRoadsLeaveAProcessItsFileDescriptors(t *testing.T) {
	const callers = 48
	isolated(t, func() {
		// The callers' limit comes last, because it cannot be raised again.
		for _, side := range []string{"server", "callers"} {
			t.Run(side, func(t *testing.T) {
				l := &lab{T: t, key: rpc.NewKey()}
				server := l.spawn(loopback)
				peers := l.connectOverQUIC(server.addr, callers)
				pid, limit := server.Process.Pid, uint64(callers)
				if side == "callers" {
					pid, limit = os.Getpid(), 2*callers
				}
				l.ok(unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
				var all errgroup.Group
				for _, peer := range peers {
					all.Go(echo(peer, 300_000))
				}
				l.ok(all.Wait())
				for strings.Count(l.logged(), movedToTCP)+strings.Count(l.logged(), staysOnQUIC) < callers {
					l.ok(echo(peers[0], 300_000)())
				}
				if strings.Contains(l.logged(), "too many open files") {
					t.Errorf("the descriptors ran out:\n%s", l.logged())
				}
			})
		}
	})
}
