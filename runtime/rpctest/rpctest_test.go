package rpctest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func TestServePutsAFakeBehindAllFourStubs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		fake := testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
			return []byte("fake"), loop.Sleep(ctx, time.Hour)
		}}
		probe := rpctest.Serve[testsvc.Probe](t, testsvc.RegisterProbe, rpc.OnLoop, fake, fake)
		check := func(got []byte, err error) {
			t.Helper()
			if string(got) != "fake" {
				t.Errorf("got %q, %v", got, err)
			}
		}
		check(testsvc.NewProbeClient(probe).Echo(ctx, nil))
		check(testsvc.NewProbeFuture(probe).Echo(ctx, nil).Await(ctx))
		check(loop.Park(ctx, func(resume func([]byte, error)) { testsvc.NewProbeAsync(probe).Echo(ctx, nil, resume) }))
		votes, err := testsvc.NewProbeBroadcast(probe).Echo(ctx, nil).Quorum(ctx, 2)
		check(votes[1].Value, err)
	})
}

func TestNodesHaveTheirIdentities(t *testing.T) {
	network := rpctest.NewNetwork(t)
	server := network.Node("server")
	testsvc.RegisterProbe(server, testsvc.Funcs{}, rpc.OnLoop, rpc.Allow("admin"))
	for identity, want := range map[string]rpc.Code{"admin": rpc.OK, "guest": rpc.PermissionDenied} {
		peer := network.Node(identity).Peer("server@" + server.Addr())
		if _, err := testsvc.NewProbeClient(peer).Echo(t.Context(), nil); rpc.CodeOf(err) != want {
			t.Errorf("%s got %v, want %v", identity, err, want)
		}
	}
}
