package rpc_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestAgentsStayConnectedAndFormAGroup(t *testing.T) {
	inWorld(t, func(w *world) {
		var stops []func()
		for range 3 {
			agent := w.node()
			testsvc.RegisterProbe(agent, testsvc.Funcs{}, rpc.OnLoop)
			stops = append(stops, agent.Peer("hub:1").KeepConnected())
		}
		for want := 3; want > 0; want-- {
			time.Sleep(time.Minute)
			hub := w.serverAt("hub:1", rpc.OnLoop, testsvc.Funcs{})
			time.Sleep(2 * time.Second)
			present := 0
			hub.OnConnect(func(agent *rpc.Peer) {
				present++
				agent.OnEnd(func(error) { present-- })
			})
			hub.Callers().Peers()[0].Disconnect()
			if synctest.Wait(); present != want-1 || hub.Callers().Len() != want-1 {
				w.Fatalf("%d of %d are present after one was dropped", present, want)
			}
			time.Sleep(time.Second)
			synctest.Wait()
			replies, err := testsvc.NewProbeBroadcast(hub.Callers()).Echo(w.ctx, nil).All(w.ctx)
			if w.ok(err); len(replies) != want || present != want {
				w.Fatalf("%d replies and %d present, want %d", len(replies), present, want)
			}
			stops[want-1]()
			w.ok(hub.Shutdown(w.ctx))
		}
	})
}

func TestConnectWaitsForAPeerToStart(t *testing.T) {
	inWorld(t, func(w *world) {
		client := w.node()
		ctx, cancel := context.WithTimeout(w.ctx, time.Minute)
		defer cancel()
		w.fails(client.Peer("m:1").Connect(ctx), rpc.DeadlineExceeded, notExecuted, "connection refused")
		time.AfterFunc(time.Minute, func() { w.serverAt("m:1", rpc.OnLoop, testsvc.Funcs{}) })
		w.ok(client.Peer("m:1").Connect(w.ctx))
		w.after(time.Minute, func() { client.Close() })
		w.fails(client.Peer("m:2").Connect(w.ctx), rpc.Canceled, notExecuted)
	})
}

func TestAMembersAddressReachesOnlyThatRun(t *testing.T) {
	inWorld(t, func(w *world) {
		first := w.serverAt("m:1", rpc.OnLoop, testsvc.Funcs{})
		group := w.node().Group(first.Self().String())
		for _, want := range []rpc.Code{rpc.OK, rpc.Unavailable} {
			replies, err := testsvc.NewProbeBroadcast(group).Echo(w.ctx, nil).All(w.ctx)
			if rpc.CodeOf(err) != want || replies[0].From != first.Self() {
				w.Fatalf("got %v from %v", err, replies[0].From)
			}
			if want == rpc.OK {
				first.Close()
				w.serverAt("m:1", rpc.OnLoop, testsvc.Funcs{})
				synctest.Wait()
			}
		}
		w.fails(w.echo(group, ""), rpc.Unavailable, notExecuted, "has ended")
		w.fails(w.echo(w.node().Peer("m:1#x"), ""), rpc.Unavailable, notExecuted, "hexadecimal")
		w.fails(w.echo(w.node().Peer("@m:1"), ""), rpc.Unavailable, notExecuted, "identity before @ is empty")
	})
}
