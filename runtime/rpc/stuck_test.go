package rpc_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestGroupsGoRoundAStuckLoopUntilItRecovers(t *testing.T) {
	for _, ownLoop := range []bool{false, true} {
		runWorld(t, false, func(w *world) {
			var atStuck, atOther record
			stuck, sound := w.node(), w.server(rpc.OnLoop, nil)
			l := stuck.Loop()
			if ownLoop {
				l = loop.New(loop.Logger(stuck.Logger()))
				w.Cleanup(l.Close)
			}
			testsvc.RegisterProbe(stuck, testsvc.Funcs{Call: atStuck.handler}, rpc.On(l))
			testsvc.RegisterOther(stuck, testsvc.Funcs{Call: atOther.handler}, rpc.Parallel)
			testsvc.RegisterOther(sound, testsvc.Funcs{}, rpc.Parallel)
			w.ok(stuck.Listen(":0"))
			l.Go(func(context.Context) { <-w.gate })

			// Calls that are waiting there already move too, unless they have nowhere to go.
			early := w.node().Group(stuck.Addr(), sound.Addr())
			first, second := w.start(w.ctx, early, ""), w.start(w.ctx, early, "")
			alone := w.start(w.ctx, w.node().Group(stuck.Addr()), "alone")
			w.ok(w.outcome(first))
			w.ok(w.outcome(second))
			if stuck.Ready() || !sound.Ready() {
				w.Errorf("the stuck node is ready: %v; the sound one: %v", stuck.Ready(), sound.Ready())
			}

			began := time.Now()
			for _, group := range []*rpc.Group{early, w.node().Group(stuck.Addr(), sound.Addr())} {
				for range 4 {
					w.ok(w.echo(group, ""))
				}
			}
			if time.Since(began) > 0 {
				w.Errorf("the calls waited for %v", time.Since(began))
			}
			for range 2 {
				_, err := testsvc.NewOtherClient(early).Echo(w.ctx, []byte("parallel"))
				w.ok(err)
			}
			w.saw(&atOther, "parallel")
			lastResort := w.start(w.ctx, w.node().Group(stuck.Addr(), "nowhere:1"), "last resort")
			synctest.Wait()

			w.open()
			w.ok(w.outcome(alone))
			w.ok(w.outcome(lastResort))
			time.Sleep(time.Second)
			w.ok(w.echo(early, "again"))
			w.ok(w.echo(early, "again"))
			if len(atStuck.all()) != 3 || !stuck.Ready() {
				w.Errorf("after recovering it has run %q, and is ready: %v", atStuck.all(), stuck.Ready())
			}
		})
	}
}
