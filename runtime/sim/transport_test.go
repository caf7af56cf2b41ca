package sim

import (
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/transporttest"
	"github.com/rpcgen/rpcgen/internal/transport"
)

func TestTheNetworkConforms(t *testing.T) {
	transporttest.Run(t, func(t *testing.T, check func(transporttest.Network)) {
		Run(t, func(w *World) {
			// The first transport is the server's, and a third takes its place.
			made, nodes := 0, []*Node{w.Node("server", nil), w.Node("client", nil)}
			check(transporttest.Network{Addr: ":0", CarriesReason: true, New: func() transport.Transport {
				made++
				return endpoint{nodes[(made-1)%2].proc.Load(), transport.Timings{}.WithDefaults()}
			}})
		}, Seeds(3), Recheck(0))
	})
}
