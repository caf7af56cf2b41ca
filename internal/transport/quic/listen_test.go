package quic

import (
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/rpcgen/rpcgen/internal/keys"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

func TestResetKeysRepeatOnlyForTheSameCredentialsAndSocket(t *testing.T) {
	seen := map[quicgo.StatelessResetKey]bool{}
	for _, secret := range [][32]byte{{1}, {2}} {
		for _, addr := range []string{"[::]:7000", "[::]:7001", "127.0.0.1:7000", "127.0.0.2:7000"} {
			local := net.UDPAddrFromAddrPort(netip.MustParseAddrPort(addr))
			key := *resetKey(secret, local)
			if seen[key] || key != *resetKey(secret, local) {
				t.Errorf("the key for %s is shared or unstable", addr)
			}
			seen[key] = true
		}
	}
}

func TestPendingHandshakesAreCountedAndBounded(t *testing.T) {
	newProtocol := func(key *keys.Key) *protocol {
		ring, err := keys.NewRing(key)
		if err != nil {
			t.Fatal(err)
		}
		return New(ipnet.Config{Security: ring, Warn: func(string, ...any) {}}).(*protocol)
	}
	key := keys.New()
	server := newProtocol(key)
	defer server.Close()
	addr, _, err := server.Listen("127.0.0.1:0", func(transport.Conn) {})
	if err != nil {
		t.Fatal(err)
	}
	pending := &server.ports[0].pending
	for _, c := range []struct {
		others int64
		key    *keys.Key
		want   error
	}{
		{0, key, nil},
		{0, keys.New(), transport.ErrHandshake},
		{ipnet.MaxPendingHandshakes - 1, key, nil}, // after a retry
		{ipnet.MaxPendingHandshakes, key, errTurnedAway},
	} {
		pending.Store(c.others)
		var answered atomic.Bool
		to := ipnet.Target{Addr: netip.MustParseAddrPort(addr), Answered: func() { answered.Store(true) }}
		dialled, err := newProtocol(c.key).Dial(t.Context(), to)
		if !errors.Is(err, c.want) || !answered.Load() {
			t.Fatalf("beside %d handshakes: %v; answered: %v", c.others, err, answered.Load())
		}
		if err == nil {
			defer dialled.Close("")
		}
		for deadline := time.Now().Add(20 * time.Second); pending.Load() != c.others; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%d handshakes are pending, want %d", pending.Load(), c.others)
			}
		}
	}
}
