//go:build unix

package transport_test

import (
	"syscall"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Windows does not pass ICMP's "port unreachable" on to Go's UDP sockets.
func TestAKilledServerIsNoticedAndItsPortRefusesAtOnce(t *testing.T) {
	overEach(t, func(l *lab) {
		server := l.spawn(reusable("127.0.0.1"))
		peer := l.node().Peer(server.addr)
		l.settle(peer)
		server.kill()
		l.lost(l.timed(echo(peer, 0)), "nothing listens")
		l.fails(l.timed(echo(peer, 0)), true, "connection refused")
	})
}

func TestAServerOnTCPAloneIsFound(t *testing.T) {
	l := newLab(t)
	l.ok(l.timed(echo(l.node().Peer(l.serve(loopback, nil, rpc.OverTCP()).Addr()), 0)))
}

func TestAStoppedProcessIsNoticed(t *testing.T) {
	overEach(t, func(l *lab) {
		server := l.spawn(loopback)
		peer := l.node().Peer(server.addr)
		l.ok(echo(peer, 0)())
		l.ok(server.Process.Signal(syscall.SIGSTOP))
		_, err := syscall.Wait4(server.Process.Pid, nil, syscall.WUNTRACED, nil)
		l.ok(err)
		l.fails(l.timed(echo(peer, 64<<10)), false, "nothing was heard", "outcome is unknown")
		l.ok(server.Process.Signal(syscall.SIGCONT))
		l.ok(echo(peer, 0)())
	})
}
