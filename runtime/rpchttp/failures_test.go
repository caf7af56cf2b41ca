package rpchttp_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpchttp"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

var quiet = rpc.Logger(slog.New(slog.DiscardHandler))

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func callUnknown(t *testing.T, peer rpc.Target, service string) {
	method := desc.NewMethod(desc.MethodSpec{Service: &desc.Service{Name: service}, Name: "Go"})
	if err := call.Send(t.Context(), engine.Request{Route: opaque.Open(peer), Method: method}); err != nil {
		t.Fatal(err)
	}
	synctest.Wait()
}

func TestRefusedCallsAreShownWithTheirReasons(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := rpctest.NewNetwork(t)
		server, client := network.Node("", quiet, rpc.Limit(rpc.Limits{Memory: 1000, Message: 1 << 10})), network.Node("intern", quiet)
		testsvc.RegisterProbe(server, testsvc.Funcs{Call: nap}, rpc.OnLoop)
		testsvc.RegisterOther(server, testsvc.Funcs{}, rpc.Parallel, rpc.Allow("billing"))
		serving, calling, peer := rpchttp.Debug(server), rpchttp.Debug(client), client.Peer(server.Addr())
		probe := testsvc.NewProbeClient(peer)

		callUnknown(t, peer, "<b>Gone")
		_, _ = testsvc.NewOtherClient(peer).Echo(t.Context(), nil)
		server.Go(func(context.Context) { time.Sleep(time.Second) })
		synctest.Wait()
		_, _ = probe.Read(within(t, time.Millisecond), nil)
		time.Sleep(999 * time.Millisecond)
		_, _ = probe.Echo(t.Context(), make([]byte, 900))
		expect(t, serving, "failures",
			"|testsvc.Probe/Echo|incoming|refused|ResourceExhausted|1|…the receiver's memory limit of 1000 …, 0s ago)",
			"|testsvc.Probe/Read|incoming|refused|DeadlineExceeded|1|…deadline has passed (…, 999ms ago)",
			`|testsvc.Other/Echo|incoming|refused|PermissionDenied|1|…does not allow the identity "intern" …`,
			"|(unknown methods)|incoming|refused|Unimplemented|1|<b>Gone/Go: Unimplemented: …")
		expect(t, serving, "latency", "|(unknown methods)|incoming|1|1|||", "|testsvc.Other/Echo|incoming|1|1|||",
			"|testsvc.Probe/Echo|incoming|1|1|||", "|testsvc.Probe/Read|incoming|1|1|||")

		// These two never leave their node.
		_ = probe.Note(t.Context(), make([]byte, 2<<10))
		_, _ = testsvc.NewOtherClient(client.Group()).Echo(t.Context(), nil)
		expect(t, calling, "failures",
			"|testsvc.Other/Echo|outgoing|refused|Unavailable|1|Unavailable: the group has no members (0s ago)",
			"|testsvc.Probe/Note|outgoing|refused|ResourceExhausted|1|…over the receiver's limit…",
			"|testsvc.Probe/Echo|outgoing|refused|ResourceExhausted|1|…",
			"|testsvc.Probe/Read|outgoing|failed|DeadlineExceeded|1|…",
			"|testsvc.Other/Echo|outgoing|refused|PermissionDenied|1|…",
			"|<b>Gone/Go|outgoing|refused|Unimplemented|1|…")
	})
}

type brokenError struct{ text string }

func (e *brokenError) Error() string { return e.text }

func TestACallFailsIfItsCallerGotNoReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := rpctest.NewNetwork(t)
		server, client := network.Node("", quiet), network.Node("", rpc.Limit(rpc.Limits{Message: 1 << 10}))
		testsvc.RegisterProbe(server, testsvc.Funcs{Call: func(ctx context.Context, request []byte) ([]byte, error) {
			switch string(request) {
			case "large":
				return make([]byte, 2<<10), nil
			case "missing":
				return nil, rpc.Errorf(rpc.NotFound, "no such order")
			case "broken":
				return nil, (*brokenError)(nil)
			case "prompt":
				<-ctx.Done()
			default:
				time.Sleep(time.Minute)
			}
			return nil, nil
		}}, rpc.Parallel)
		page, probe := rpchttp.Debug(server), testsvc.NewProbeClient(client.Peer(server.Addr()))
		for range 20 {
			_, _ = probe.Read(within(t, time.Second), []byte("prompt"))
		}
		_, _ = probe.Read(within(t, time.Second), nil)
		cancelled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, _ = probe.Echo(cancelled, nil)
		// A one-way call's deadline is for its start.
		_ = probe.Note(within(t, time.Second), nil)
		time.Sleep(time.Hour)
		_, _ = probe.Echo(t.Context(), []byte("large"))
		_, _ = probe.Echo(t.Context(), []byte("missing"))
		synctest.Wait() // so that the failures are counted in this order
		_ = probe.Note(t.Context(), []byte("broken"))

		expect(t, page, "failures",
			"|testsvc.Probe/Note|incoming|failed|Unknown|1|…error panicked…",
			"|testsvc.Probe/Echo|incoming|failed|NotFound|1|NotFound: no such order …",
			"|testsvc.Probe/Echo|incoming|failed|ResourceExhausted|1|…the response of…",
			"|testsvc.Probe/Echo|incoming|failed|Canceled|1|Canceled: the caller cancelled the call …",
			"|testsvc.Probe/Read|incoming|failed|DeadlineExceeded|21|…")
		expect(t, page, "latency", "|testsvc.Probe/Echo|incoming|3|3|…|…|…", "|testsvc.Probe/Note|incoming|2|1|…|…|…", "|testsvc.Probe/Read|incoming|21|21|…|…|…")
	})
}

func TestPeersCannotMakeThePageGrow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := rpctest.NewNetwork(t)
		server, client, count := network.Node("", quiet), network.Node("", quiet), 0
		long := strings.Repeat("é", 2000)
		testsvc.RegisterProbe(server, testsvc.Funcs{Call: func(context.Context, []byte) ([]byte, error) {
			count++
			return nil, errors.Join(rpc.Errorf(rpc.Code(100+count), "%d%s", count, long))
		}}, rpc.OnLoop)
		page, peer := rpchttp.Debug(server), client.Peer(server.Addr())
		for i := range 300 {
			callUnknown(t, peer, fmt.Sprint(i, long[:1000]))
			_, _ = testsvc.NewProbeClient(peer).Echo(t.Context(), nil)
		}
		expect(t, page, "failures",
			"|testsvc.Probe/Echo|incoming|failed|Unknown|300|Code(400): 300…Code(399): 299…Code(398): 298…",
			"|(unknown methods)|incoming|refused|Unimplemented|300|299…298…297…")
		if size := len(fetch(page, "/?all")); size > 16<<10 {
			t.Errorf("the page has %d bytes", size)
		}
	})
}
