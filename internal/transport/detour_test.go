package transport_test

import (
	"context"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpchttp"
)

const (
	movedToTCP  = "has moved to TCP"
	backOnQUIC  = "has returned to QUIC"
	staysOnQUIC = "stays on QUIC"
)

// logging returns a node that logs its detours.
func (l *lab) logging(options ...rpc.NodeOption) *rpc.Node {
	log := slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
	node, err := rpc.NewNode(l.key, append(options, rpc.Logger(log))...)
	l.ok(err)
	l.Cleanup(func() { node.Close() })
	return node
}

// behindRelay returns a connected peer of such a node.
func (l *lab) behindRelay(server *rpc.Node, options ...rpc.NodeOption) (*relay, *rpc.Peer) {
	client := l.logging(options...)
	r := l.relay(server.Addr())
	// On a busy machine, the connection itself could otherwise fall back to TCP.
	r.streamsTo.Store(l.resolve(reusable("127.0.0.1")))
	peer := client.Peer(r.addr)
	l.ok(peer.Connect(l.Context()))
	r.streamsTo.Store(nil)
	r.streams.Store(0)
	return r, peer
}

// callUntil repeats call, which must not fail, until the log has the words.
func (l *lab) callUntil(words string, call func() error) {
	l.Helper()
	for began := time.Now(); !strings.Contains(l.logged(), words); {
		if l.ok(call()); time.Since(began) > time.Minute {
			l.Fatalf("the log lacks %q:\n%s", words, l.logged())
		}
	}
}

// together returns a function that makes a call many times at once.
func together(call func() error) func() error {
	return func() error {
		var all errgroup.Group
		for range 32 {
			all.Go(call)
		}
		return all.Wait()
	}
}

func TestNoCallFailsWithItsRoad(t *testing.T) {
	loads := map[string]func(*rpc.Peer) func() error{
		"large calls":  func(p *rpc.Peer) func() error { return echo(p, 300_000) },
		"small calls":  func(p *rpc.Peer) func() error { return echo(p, 10) },
		"medium calls": func(p *rpc.Peer) func() error { return together(echo(p, 10_000)) },
	}
	faults := map[string]func(*relay){"reset": (*relay).resetStreams, "silent": func(r *relay) { r.stalled.Store(true) }}
	for loadName, load := range loads {
		for faultName, fault := range faults {
			t.Run(loadName+", "+faultName, func(t *testing.T) {
				l := &lab{T: t, key: rpc.NewKey()}
				r, peer := l.behindRelay(l.serve("127.0.0.1:0", nil))
				l.callUntil(movedToTCP, load(peer))
				go fault(r)
				l.callUntil(backOnQUIC, load(peer))
				if l.ok(load(peer)()); strings.Contains(l.logged(), "a connection ended") {
					t.Errorf("the connection did not last:\n%s", l.logged())
				}
			})
		}
	}
}

func TestADownloadAsksForARoad(t *testing.T) {
	l := &lab{T: t, key: rpc.NewKey()}
	_, peer := l.behindRelay(l.serve("127.0.0.1:0", func(context.Context, []byte) ([]byte, error) { return make([]byte, 300_000), nil }))
	l.callUntil(movedToTCP, func() error {
		_, err := testsvc.NewProbeClient(peer).Echo(t.Context(), nil)
		return err
	})
}

func TestTheDebugPageShowsARoad(t *testing.T) {
	l := &lab{T: t, key: rpc.NewKey()}
	server := l.serve("127.0.0.1:0", nil)
	_, peer := l.behindRelay(server)
	shows := func(transport string) bool {
		page := httptest.NewRecorder()
		rpchttp.Debug(server).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
		return strings.Contains(html.UnescapeString(page.Body.String()), "<td>"+transport+"\n")
	}
	if !shows("QUIC") {
		t.Error("a new connection is not shown as QUIC")
	}
	for began := time.Now(); !shows("QUIC+TCP"); l.ok(echo(peer, 300_000)()) {
		if time.Since(began) > time.Minute {
			t.Fatal("no road is shown")
		}
	}
}

func TestARoadMustReachTheSameRun(t *testing.T) {
	for name, elsewhere := range map[string]func(*lab) string{
		"nothing":         func(*lab) string { return reusable("127.0.0.1") },
		"another node":    func(l *lab) string { return l.serve("127.0.0.1:0", nil).Addr() },
		"another cluster": func(l *lab) string { return (&lab{T: l.T, key: rpc.NewKey()}).serve("127.0.0.1:0", nil).Addr() },
	} {
		t.Run(name, func(t *testing.T) {
			l := &lab{T: t, key: rpc.NewKey()}
			r, peer := l.behindRelay(l.serve("127.0.0.1:0", nil))
			r.streamsTo.Store(l.resolve(elsewhere(l)))
			l.callUntil(staysOnQUIC, echo(peer, 300_000))
			if l.ok(echo(peer, 300_000)()); strings.Contains(l.logged(), movedToTCP) {
				t.Errorf("a lane has moved:\n%s", l.logged())
			}
		})
	}
}

func TestNoRoadWithoutNeedOrLeave(t *testing.T) {
	onlyQUIC := []rpc.NodeOption{rpc.OverQUIC()}
	for name, c := range map[string]struct {
		client, server []rpc.NodeOption
		size, calls    int
	}{
		"a few small calls":       {size: 1000, calls: 100},
		"many, with OverQUIC":     {client: onlyQUIC, size: 10, calls: 500},
		"the caller has OverQUIC": {client: onlyQUIC, size: 300_000, calls: 10},
		"the server has OverQUIC": {server: onlyQUIC, size: 300_000, calls: 10},
	} {
		t.Run(name, func(t *testing.T) {
			l := &lab{T: t, key: rpc.NewKey()}
			r, peer := l.behindRelay(l.serve("127.0.0.1:0", nil, c.server...), c.client...)
			for range c.calls {
				l.ok(echo(peer, c.size)())
			}
			if n := r.streams.Load(); n > 0 {
				t.Errorf("TCP was dialled %d times", n)
			}
		})
	}
}
