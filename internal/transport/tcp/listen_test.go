package tcp

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/keys"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

func TestSilentClientsHoldBoundedPlacesAndGiveThemUp(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ring, err := keys.NewRing(keys.New())
	ok(err)
	p := New(ipnet.Config{Security: ring, Warn: func(message string, _ ...any) { t.Error(message) }}).(protocol)
	const places = 3
	addr, stop, err := p.listen("127.0.0.1:0", func(c transport.Conn) { c.Close("") }, places)
	ok(err)
	defer stop()
	began := time.Now()
	var silent []net.Conn
	for range places {
		c, err := net.Dial("tcp", addr)
		ok(err)
		defer c.Close()
		silent = append(silent, c)
	}

	honest, err := p.Dial(t.Context(), ipnet.Target{Addr: netip.MustParseAddrPort(addr)})
	ok(err)
	honest.Close("")
	if waited := time.Since(began); waited < fairTime {
		t.Errorf("a further handshake began after only %v", waited)
	}
	_, _ = silent[0].Read(make([]byte, 1))
	if waited := time.Since(began); waited >= p.Timings.Accept() {
		t.Errorf("the oldest kept its place for %v", waited)
	}
}
