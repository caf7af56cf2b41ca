package rpchttp_test

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpchttp"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func connect(t *testing.T, from, to *rpc.Node) {
	t.Helper()
	if err := from.Peer(to.Addr()).Connect(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestDeadPeersStayAndComeBeforeHealthyOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := rpctest.NewNetwork(t)
		node := network.Node("")
		page := rpchttp.Debug(node)
		for range 210 {
			connect(t, network.Node("healthy"), node)
		}
		caller, callee, polite, returning := network.Node("caller"), network.Node("callee"), network.Node("polite"), network.Node("returning")
		for _, from := range []*rpc.Node{caller, polite, returning} {
			connect(t, from, node)
		}
		connect(t, node, callee)
		synctest.Wait()
		returning.Peer(node.Addr()).Disconnect()
		connect(t, returning, node)
		caller.Close()
		callee.Close()
		if err := polite.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		_, _ = testsvc.NewProbeClient(node.Peer("nowhere:1")).Echo(t.Context(), nil)
		time.Sleep(time.Minute)
		runtime.GC() // the node forgets a peer that nobody holds

		expectRows(t, rows(fetch(page, "/"), "peers")[:4],
			"|nowhere:1||dialled|cannot connect to nowhere:1: … (1m0s ago)|||0|0|0|0|0",
			"|"+callee.Addr()+"|callee|dialled|ended: … (1m1s ago)|||0|0|0|0|0",
			"|…|caller|accepted|ended: … (1m1s ago)|||0|0|0|0|0",
			"|…|healthy|accepted|open|||0|0|0|0|0")
		expectRows(t, rows(fetch(page, "/?all"), "peers")[213:],
			"|…|returning|accepted|open|||0|0|0|0|0", "|…|polite|accepted|ended: …|||0|0|0|0|0")

		time.Sleep(time.Hour)
		if all := rows(fetch(page, "/?all"), "peers"); len(all) != 215 || !strings.Contains(all[0], "healthy") {
			t.Errorf("after an hour there are %d rows, and the first is %s", len(all), all[0])
		}
	})
}

func TestThePageIsSafeWhileCallersComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := rpctest.NewNetwork(t)
		server := network.Node("", quiet)
		page := rpchttp.Debug(server)
		testsvc.RegisterProbe(server, testsvc.Funcs{Call: nap}, rpc.Parallel)
		var callers sync.WaitGroup
		for range 20 {
			caller := network.Node("")
			callers.Go(func() {
				defer caller.Close()
				peer := caller.Peer(server.Addr())
				testsvc.NewProbeAsync(peer).Read(t.Context(), []byte("1h"), nil)
				for range 10 {
					_, _ = testsvc.NewProbeClient(peer).Echo(t.Context(), []byte("bad"))
				}
			})
			fetch(page, "/")
		}
		callers.Wait()
		synctest.Wait()
		if body := fetch(page, "/"); !slices.ContainsFunc(rows(body, "failures"), func(row string) bool {
			return strings.HasPrefix(row, "|testsvc.Probe/Echo|incoming|failed|Unknown|200|")
		}) || len(rows(body, "peers")) != 20 {
			t.Errorf("the page is\n%s", body)
		}
	})
}

func TestHandlersAreShownAfterTheirCallersLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, release := rpctest.NewNetwork(t), make(chan struct{})
		server, patient, hasty := network.Node(""), network.Node("patient"), network.Node("hasty")
		page := rpchttp.Debug(server)
		testsvc.RegisterProbe(server, testsvc.Funcs{Call: func(context.Context, []byte) ([]byte, error) {
			<-release
			return nil, nil
		}}, rpc.Parallel)
		for range 210 {
			testsvc.NewProbeAsync(patient.Peer(server.Addr())).Read(t.Context(), nil, nil)
		}
		time.Sleep(time.Second)
		probe := testsvc.NewProbeAsync(hasty.Peer(server.Addr()))
		cancelled, cancel := context.WithCancel(t.Context())
		for _, ctx := range []context.Context{cancelled, within(t, time.Second), t.Context()} {
			probe.Echo(ctx, nil, nil)
		}
		time.Sleep(2 * time.Second)
		cancel()
		synctest.Wait()
		hasty.Close()
		time.Sleep(time.Second)

		body := fetch(page, "/")
		if !strings.Contains(body, "213 running") || !strings.Contains(body, "3 of them after") || !strings.Contains(body, "peers_test.go:") {
			t.Errorf("the page lacks the totals or the handlers' stacks:\n%s", body)
		}
		expectRows(t, rows(body, "calls")[:4],
			"|testsvc.Probe/Echo|incoming|…|running after its caller left (DeadlineExceeded: …)|3s|-2s",
			"|testsvc.Probe/Echo|incoming|…|running after its caller left (Canceled: …)|3s|",
			"|testsvc.Probe/Echo|incoming|…|running after its caller left (…)|3s|",
			"|testsvc.Probe/Read|incoming|…|running|4s|")
		expect(t, page, "peers", "|…|hasty|accepted|ended: … (1s ago)|||0|3|0|0|0", "|…|patient|accepted|open|||0|210|0|0|0")
		expect(t, page, "failures", "|testsvc.Probe/Echo|incoming|failed|Unavailable|1|…",
			"|testsvc.Probe/Echo|incoming|failed|Canceled|1|…", "|testsvc.Probe/Echo|incoming|failed|DeadlineExceeded|1|…")
		expect(t, page, "handlers", "|3|testsvc.Funcs.Echo|testsvc.Probe/Echo|left|3s", "|210|testsvc.Funcs.Read|testsvc.Probe/Read||4s")

		close(release)
		synctest.Wait()
		expect(t, page, "calls")
		expect(t, page, "peers", "|…|hasty|accepted|ended: … (1s ago)|||0|0|0|0|0", "|…|patient|accepted|open|||0|0|0|0|0")
	})
}
