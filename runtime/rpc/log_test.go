package rpc_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// A debugLog keeps records of every level.
type debugLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *debugLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *debugLog) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func (l *debugLog) want(t *testing.T, count int, text string) {
	t.Helper()
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	if got := strings.Count(l.text.String(), text); got != count {
		t.Errorf("%q is there %d times, not %d:\n%.2000s", text, got, count, &l.text)
	}
}

func TestConnectionsAreLoggedForDebugging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log debugLog
		network := rpctest.NewNetwork(t)
		server, client := network.Node("store"), network.Node("", rpc.Logger(log.logger()))
		peer := client.Peer(server.Addr())
		if err := peer.Connect(t.Context()); err != nil {
			t.Fatal(err)
		}
		keys := " peer=" + server.Addr() + " identity=store dialled=true"
		log.want(t, 1, `DEBUG msg="rpcgen: a connection opened"`+keys)
		peer.Disconnect()
		log.want(t, 1, `DEBUG msg="rpcgen: a connection ended"`+keys+` error="Unavailable: it was closed on purpose"`)
		testsvc.NewProbeFuture(client.Peer("nowhere:1")).Echo(t.Context(), nil)
		log.want(t, 1, `DEBUG msg="rpcgen: a dial failed" peer=nowhere:1 error=`)
	})
}

func TestOnlyTheLibrarysRecordsAreHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log debugLog
		node := rpctest.NewNetwork(t).Node("", rpc.Logger(log.logger()))
		testsvc.RegisterProbe(node, testsvc.Funcs{Call: func(context.Context, []byte) ([]byte, error) { panic("oops") }}, rpc.Parallel)
		own := loop.New(loop.Logger(node.Logger()))
		defer own.Close()
		for range 100 {
			node.Logger().With("key", 1).Info("rpcgen: chatter")
			node.Logger().Error("the program's own")
			testsvc.NewProbeFuture(node.Peer(node.Addr())).Echo(t.Context(), nil)
			own.Go(func(context.Context) { panic("oops") })
		}
		node.Logger().Info("rpcgen: a rare one")
		time.Sleep(2 * time.Second)
		log.want(t, 1, "a rare one")
		log.want(t, 100, "the program's own")
		log.want(t, 21, "chatter")
		log.want(t, 40, "panic=oops")
		log.want(t, 1, `ERROR msg="rpcgen: panic in the handler of testsvc.Probe/Echo" more_like_it=80`)
		log.want(t, 1, `ERROR msg="rpcgen: a fiber panicked" more_like_it=80`)
	})
}
