//go:build unix

package tcp

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

func TestHandshakesTakeAQuarterOfTheFileDescriptors(t *testing.T) {
	var usual unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &usual); err != nil {
		t.Fatal(err)
	}
	limit := func(to unix.Rlimit) {
		if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &to); err != nil {
			t.Fatal(err)
		}
	}
	limit(unix.Rlimit{Cur: 200, Max: usual.Max})
	defer limit(usual)
	l := listener{maxPending: ipnet.MaxPendingHandshakes}
	for l.makeRoom() {
		l.pending.PushBack(handshake{began: time.Now().Add(time.Hour)})
	}
	if l.pending.Len() != 50 {
		t.Errorf("%d may be pending", l.pending.Len())
	}
}
