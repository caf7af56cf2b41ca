package transport_test

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// All of 127/8 is this machine on Linux. A dialer's socket is connected, so it
// hears no answer that comes from another of the server's addresses.
func TestAServerWithSeveralAddressesAnswersFromTheOneDialled(t *testing.T) {
	alone(t, func(l *lab) {
		_, port, err := net.SplitHostPort(l.serve(":0", nil).Addr())
		l.ok(err)
		client := l.node()
		for _, host := range []string{"127.0.0.2", "127.0.0.3"} {
			l.ok(echo(client.Peer(net.JoinHostPort(host, port)), 1<<20)()) // enough to be read in trains
		}
	})
}

func TestClosedNodesLeaveNoGoroutineOrSocket(t *testing.T) {
	aloneAndWithRoads(t, func(l *lab) {
		path := filepath.Join(l.TempDir(), "cluster.key")
		l.ok(l.key.Save(path))
		key, err := rpc.LoadKey(path)
		l.ok(err)
		l.key = key
		strangers := &lab{T: l.T, key: rpc.NewKey(), options: l.options}
		silent := l.relay(reusable("127.0.0.1"))
		silent.blockUDP()
		inUse := func() (goroutines, files int) {
			open, err := os.ReadDir("/proc/self/fd")
			l.ok(err)
			return runtime.NumGoroutine(), len(open)
		}
		goroutines, files := inUse()

		server, client, stranger := l.serve(loopback, nil), l.node(), strangers.node()
		for range 200 { // enough for both lanes to take roads
			l.ok(echo(client.Peer(server.Addr()), 0)())
		}
		l.ok(echo(client.Peer(server.Addr()), 1<<19)())
		if echo(stranger.Peer(server.Addr()), 0)() == nil {
			l.Error("a stranger was served")
		}
		if client.Listen(server.Addr()) == nil {
			l.Error("a port was taken twice")
		}
		if l.protocol == "QUIC" {
			client.Peer(silent.addr).KeepConnected()
			for silent.datagrams.Load() == 0 {
				time.Sleep(time.Millisecond)
			}
		}
		for _, node := range []*rpc.Node{server, client, stranger} {
			node.Close()
		}

		for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
			g, f := inUse()
			if g <= goroutines && f <= files {
				return
			}
			if time.Now().After(deadline) {
				var stacks strings.Builder
				l.ok(pprof.Lookup("goroutine").WriteTo(&stacks, 1))
				l.Fatalf("%d goroutines and %d files are left:\n%s", g-goroutines, f-files, &stacks)
			}
		}
	})
}
