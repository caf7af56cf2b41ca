package transporttest_test

import (
	"crypto/x509"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/internal/check/transporttest"
	"github.com/rpcgen/rpcgen/internal/keys"
	"github.com/rpcgen/rpcgen/internal/memnet"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
	"github.com/rpcgen/rpcgen/internal/transport/quic"
	"github.com/rpcgen/rpcgen/internal/transport/tcp"
)

func TestMemory(t *testing.T) {
	for name, oneLane := range map[string]bool{"two lanes": false, "one lane": true} {
		t.Run(name, func(t *testing.T) {
			transporttest.Run(t, func(t *testing.T, check func(transporttest.Network)) {
				synctest.Test(t, func(*testing.T) {
					network := &memnet.Network{OneLane: oneLane}
					check(transporttest.Network{
						New:           func() transport.Transport { return network.Transport(new(x509.Certificate)) },
						Addr:          ":0",
						CarriesReason: true,
					})
				})
			})
		})
	}
}

type protocols []func(ipnet.Config) ipnet.Protocol

func onSockets(t *testing.T, carriesReason bool, makers protocols) {
	t.Parallel()
	transporttest.Run(t, func(t *testing.T, check func(transporttest.Network)) {
		ring, err := keys.NewRing(keys.New())
		if err != nil {
			t.Fatal(err)
		}
		config := ipnet.Config{Security: ring, Warn: func(string, ...any) {}}
		check(transporttest.Network{Addr: "127.0.0.1:0", CarriesReason: carriesReason, New: func() transport.Transport {
			var made []ipnet.Protocol
			for _, protocol := range makers {
				made = append(made, protocol(config))
			}
			return ipnet.New(config, made...)
		}})
	})
}

func TestQUIC(t *testing.T) { onSockets(t, true, protocols{quic.New}) }
func TestTCP(t *testing.T)  { onSockets(t, false, protocols{tcp.New}) }
func TestBoth(t *testing.T) { onSockets(t, false, protocols{quic.New, tcp.New}) }
