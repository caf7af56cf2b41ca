package transport_test

import (
	"context"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Among lone calls, a handler may be running in the place of its connection's reader.
func TestABlockedLoopDoesNotStopTheReading(t *testing.T) {
	aloneAndWithRoads(t, func(l *lab) {
		blocked, release := make(chan struct{}), make(chan struct{})
		server := l.node()
		testsvc.RegisterProbe(server, testsvc.Funcs{Call: func(_ context.Context, data []byte) ([]byte, error) {
			if string(data) == "block" {
				blocked <- struct{}{}
				<-release
			}
			return data, nil
		}}, rpc.OnLoop)
		testsvc.RegisterOther(server, testsvc.Funcs{}, rpc.Parallel)
		l.ok(server.Listen("127.0.0.1:0"))
		peer := l.node().Peer(server.Addr())
		for range 20 {
			for range 50 {
				l.ok(echo(peer, 10)())
			}
			held := testsvc.NewProbeFuture(peer).Echo(l.Context(), []byte("block"))
			<-blocked
			_, err := testsvc.NewOtherClient(peer).Echo(l.Context(), nil)
			l.ok(err)
			release <- struct{}{}
			_, err = held.Await(l.Context())
			l.ok(err)
		}
	})
}
