package rpchttp_test

import (
	"context"
	"errors"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpchttp"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

var (
	cellTag  = regexp.MustCompile(`\s*<td[^>]*>`)
	otherTag = regexp.MustCompile(`(?s)<pre>.*?</pre>|<[^>]*>`)
)

func fetch(page http.Handler, url string) string {
	w := httptest.NewRecorder()
	page.ServeHTTP(w, httptest.NewRequest(http.MethodGet, url, nil))
	return w.Body.String()
}

// rows returns a section's rows without their stacks, as "|cell|cell".
func rows(body, section string) (all []string) {
	_, body, _ = strings.Cut(body, `<section id="`+section+`">`)
	body, _, _ = strings.Cut(body, "</section>")
	for _, row := range strings.Split(body, "<tr>") {
		if row, _, _ = strings.Cut(row, "</table>"); strings.HasPrefix(row, "<td") {
			all = append(all, html.UnescapeString(strings.TrimSpace(otherTag.ReplaceAllString(cellTag.ReplaceAllString(row, "|"), ""))))
		}
	}
	return all
}

func expect(t *testing.T, page http.Handler, section string, patterns ...string) {
	t.Helper()
	synctest.Wait() // a server may count a call just after its caller has the reply
	expectRows(t, rows(fetch(page, "/"), section), patterns...)
}

// expectRows takes "…" for any text within a cell.
func expectRows(t *testing.T, got []string, patterns ...string) {
	t.Helper()
	if !slices.EqualFunc(got, patterns, func(row, pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), "…", "[^|]*") + "$").MatchString(row)
	}) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(patterns, "\n"))
	}
}

// nap sleeps for the duration in its request, and fails if that is none.
func nap(ctx context.Context, request []byte) ([]byte, error) {
	d, err := time.ParseDuration(string(request))
	return nil, errors.Join(err, loop.Sleep(ctx, d))
}

func inBubble(t *testing.T, test func(t *testing.T, server, client *rpc.Node, probe rpc.Target)) {
	synctest.Test(t, func(t *testing.T) {
		network := rpctest.NewNetwork(t)
		server, client := network.Node("", rpc.Logger(slog.New(slog.DiscardHandler))), network.Node("")
		testsvc.RegisterProbe(server, testsvc.Funcs{Call: nap}, rpc.OnLoop).Withdraw("Chat")
		testsvc.RegisterOther(server, testsvc.Funcs{}, rpc.Parallel, rpc.Allow("billing"))
		test(t, server, client, client.Peer(server.Addr()))
	})
}

func TestThePageShowsCallsAndTheirLatencies(t *testing.T) {
	inBubble(t, func(t *testing.T, server, client *rpc.Node, peer rpc.Target) {
		serving, calling := rpchttp.Debug(server), rpchttp.Debug(client)
		probe := testsvc.NewProbeAsync(peer)
		for _, request := range append(slices.Repeat([]string{"1ms"}, 97), "bad", "1s", "4s") {
			probe.Echo(t.Context(), []byte(request), nil)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for range 2 {
			probe.Read(ctx, []byte("1h"), nil)
			time.Sleep(5 * time.Second)
		}

		expect(t, serving, "services", `|testsvc.Other|in parallel|Echo||"billing"`, "|testsvc.Probe|on loop …|Download Echo Note Read Upload|Chat|")
		expect(t, serving, "peers", "|…||accepted|open|||0|2|0|0|0")
		expect(t, calling, "peers", "|"+server.Addr()+"||dialled|open|||0|0|0|2|0")
		expect(t, serving, "calls", "|testsvc.Probe/Read|incoming|…|running|10s|50s", "|testsvc.Probe/Read|incoming|…|running|5s|50s")
		expect(t, calling, "calls", "|testsvc.Probe/Read|outgoing|…|sent|10s|50s", "|testsvc.Probe/Read|outgoing|…|sent|5s|50s")
		expect(t, serving, "latency", "|testsvc.Probe/Echo|incoming|100|1|1.05ms|1.07s|4.29s")
		expect(t, calling, "latency", "|testsvc.Probe/Echo|outgoing|100|1|1.05ms|1.07s|4.29s")
		expect(t, serving, "fibers", "|2|testsvc.Funcs.Read|testsvc.Probe/Read|a timer|10s")
		expect(t, serving, "loops", "|…|0s|0s|0|2|0")
	})
}

func TestThePageShowsAStallWhileItLastsAndAfterwards(t *testing.T) {
	inBubble(t, func(t *testing.T, server, _ *rpc.Node, peer rpc.Target) {
		page := rpchttp.Debug(server)
		server.Go(func(context.Context) { time.Sleep(3100 * time.Millisecond) }, loop.Name("hog"))
		testsvc.NewProbeAsync(peer).Echo(t.Context(), []byte("0s"), nil)
		time.Sleep(2100 * time.Millisecond)
		expect(t, page, "stalls", "|…|… and goes on|2.03s|")
		expect(t, page, "fibers", "|1|hog||nothing: it has the turn|2.03s")
		expect(t, page, "calls", "|testsvc.Probe/Echo|incoming|…|waiting|2.1s|")
		expect(t, page, "loops", "|…|2.05s|2.05s|…|0|1")

		time.Sleep(10 * time.Second)
		body := fetch(page, "/")
		if strings.Contains(body, "goes on") || !strings.Contains(body, "debug_test.go") {
			t.Errorf("an ended stall is shown as\n%s", body)
		}
		expect(t, page, "stalls", "|…|…|3.03s|")
		expect(t, page, "loops", "|…|0s|3.05s|0|0|1")
		time.Sleep(2 * time.Minute)
		expect(t, page, "loops", "|…|0s|0s|0|0|1")
	})
}

func TestLongTablesAreCutUnlessAllIsAskedFor(t *testing.T) {
	inBubble(t, func(t *testing.T, server, _ *rpc.Node, peer rpc.Target) {
		other := loop.New()
		defer other.Close()
		page := rpchttp.Debug(server, other)
		for range 300 {
			testsvc.NewProbeAsync(peer).Echo(t.Context(), []byte("1h"), nil)
		}
		for range 5000 {
			other.Go(func(ctx context.Context) { _ = loop.Sleep(ctx, time.Hour) })
		}
		time.Sleep(time.Second)
		for url, want := range map[string][2]int{"/": {200, 0}, "/?all": {300, 2}} {
			body := fetch(page, url)
			if got := [2]int{len(rows(body, "calls")), len(rows(body, "fibers"))}; got != want || strings.Contains(body, "left out") != (url == "/") {
				t.Errorf("%s has %v rows of calls and fibers, want %v", url, got, want)
			}
		}
	})
}

func TestAStuckHandlerGoesByItsMethod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, release, logged := rpctest.NewNetwork(t), make(chan struct{}), make(lines, 8)
		defer close(release)
		server := network.Node("", rpc.Logger(slog.New(slog.NewTextHandler(logged, nil))))
		page, peer := rpchttp.Debug(server), network.Node("").Peer(server.Addr())
		testsvc.RegisterProbe(server, testsvc.Funcs{
			Call:       func(context.Context, []byte) ([]byte, error) { <-release; return nil, nil },
			OnDownload: func(ctx context.Context, _ []byte, _ func([]byte, error) bool) { _ = loop.Sleep(ctx, time.Hour) },
		}, rpc.OnLoop)
		go func() {
			for range testsvc.NewProbeClient(peer).Download(t.Context(), nil) {
				break
			}
		}()
		time.Sleep(time.Minute)
		testsvc.NewProbeAsync(peer).Echo(t.Context(), nil, nil)
		time.Sleep(6 * time.Second)

		expect(t, page, "fibers", "|1|testsvc.Funcs.Echo|testsvc.Probe/Echo|nothing: it has the turn|…", "|1|testsvc.Probe/Download|testsvc.Probe/Download|a timer|…")
		expect(t, page, "stalls", "|…|… and goes on|…|testsvc.Probe/Echo")
		expect(t, page, "loops", "|… is stuck|…|…|…|1|1")
		body, line := fetch(page, "/"), <-logged
		if !strings.Contains(body, "is stuck. A fiber of testsvc.Probe/Echo") || !strings.Contains(line, "method=testsvc.Probe/Echo") ||
			strings.Contains(body+line, "RegisterProbe") || strings.Contains(body+line, "runtime/stub") {
			t.Errorf("the log has\n%s\nand the page\n%s", line, body)
		}
	})
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}
