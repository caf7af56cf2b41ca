// Package browser_test opens the debug page and the simulator's diagram in Chromium,
// which it finds on the PATH or in $CHROMIUM.
package browser_test

import (
	"bytes"
	"context"
	"flag"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpchttp"
)

var screenshot = flag.String("screenshot", "", "write a picture of the page to this PNG `file`")

// markup renames the page if a browser takes it for HTML.
const markup = `</pre></table>"'><img src=x onerror=document.title='hijacked'><script>document.title='hijacked'</script>`

func serve(t *testing.T, page http.Handler) (url string) {
	server := httptest.NewServer(page)
	t.Cleanup(server.Close)
	return server.URL + "/debug/rpcgen"
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func elements(root *html.Node, name string) (found []*html.Node) {
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && n.Data == name {
			found = append(found, n)
		}
	}
	return found
}

func text(root *html.Node) string {
	var words []string
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			words = append(words, strings.Fields(n.Data)...)
		}
	}
	return strings.Join(words, " ")
}

// stalls signals each warning of a stall.
type stalls chan struct{}

func (s stalls) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("blocking its loop")) {
		s <- struct{}{}
	}
	return len(line), nil
}

// busyNode returns the page of a node with callers on both transports, handlers that are parked
// under names of the callers' choosing, a peer that it cannot reach, and a stalled loop.
func busyNode(t *testing.T) http.Handler {
	root, stalled, ctx := rpc.NewKey(), make(stalls, 16), t.Context()
	newNode := func(name string, options ...rpc.NodeOption) *rpc.Node {
		key, err := root.Issue(name)
		check(t, err)
		node, err := rpc.NewNode(key, options...)
		check(t, err)
		t.Cleanup(func() { node.Close() })
		return node
	}
	server := newNode("server", rpc.Logger(slog.New(slog.NewTextHandler(stalled, nil))))
	page := rpchttp.Debug(server)
	testsvc.RegisterProbe(server, testsvc.Funcs{Call: func(ctx context.Context, name []byte) ([]byte, error) {
		if name == nil {
			return nil, nil
		}
		if reason, fails := bytes.CutPrefix(name, []byte("fail")); fails {
			return nil, rpc.Errorf(rpc.NotFound, "%s", reason)
		}
		loop.SetName(string(name))
		return nil, server.Peer(server.Addr()).Wait(ctx)
	}}, rpc.OnLoop)
	check(t, server.Listen("127.0.0.1:0"))

	for name, transport := range map[string]rpc.NodeOption{"quick": rpc.OverQUIC(), "steady": rpc.OverTCP()} {
		peer := newNode(name, transport).Peer(server.Addr())
		testsvc.NewProbeAsync(peer).Read(ctx, []byte(markup), nil)
		_, _ = testsvc.NewProbeClient(peer).Read(ctx, []byte("fail"+markup))
		_, err := testsvc.NewProbeClient(peer).Echo(ctx, nil)
		check(t, err)
	}
	stranger := server.Peer(markup + "@" + server.Addr())
	t.Cleanup(stranger.KeepConnected())
	if _, err := testsvc.NewProbeClient(stranger).Echo(ctx, nil); rpc.CodeOf(err) != rpc.Unauthenticated {
		t.Fatalf("a call to another identity gave %v", err)
	}
	server.Go(func(context.Context) { <-ctx.Done() })
	<-stalled
	return page
}

func TestTheDebugPage(t *testing.T) {
	page := busyNode(t)
	// Without the page's own header, so that nothing but the escaping stops the markup.
	b := open(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorded := httptest.NewRecorder()
		page.ServeHTTP(recorded, r)
		_, _ = recorded.Body.WriteTo(w)
	})))
	if *screenshot != "" {
		b.photograph(*screenshot)
	}
	document := b.document()

	if title := text(elements(document, "title")[0]); !strings.HasPrefix(title, "rpcgen node 127.0.0.1:") {
		t.Errorf("the title is %q", title)
	}
	if added := slices.Concat(elements(document, "img"), elements(document, "script")); len(added) > 0 {
		t.Errorf("remote text became %d elements", len(added))
	}
	sections := map[string]string{}
	for _, section := range elements(document, "section") {
		sections[section.Attr[0].Val] = text(section)
	}
	const duration = `[0-9.]+[µm]?s`
	for _, want := range [][2]string{
		{"services", `testsvc\.Probe on loop \d+ Chat Download Echo`},
		{"peers", `quick accepted open QUIC ` + duration + ` 0 1 `},
		{"peers", `steady accepted open TCP ` + duration + ` 0 1 `},
		{"peers", regexp.QuoteMeta(markup) + `@\S+ dialled cannot connect`},
		{"calls", `(testsvc\.Probe/Read incoming \S+ running ` + duration + ` ?){2}`},
		{"failures", `testsvc\.Probe/Read incoming failed NotFound 2 NotFound: ` + regexp.QuoteMeta(markup)},
		{"latency", `testsvc\.Probe/Echo incoming 2 0 ` + duration},
		{"fibers", `2 ` + regexp.QuoteMeta(markup) + `.*debug_test\.go.* testsvc\.Probe/Read a peer to end`},
		{"stalls", `and goes on .*busyNode`},
	} {
		if !regexp.MustCompile(want[1]).MatchString(sections[want[0]]) {
			t.Errorf("the section %q does not match %s:\n%s", want[0], want[1], sections[want[0]])
		}
	}
}

func TestThePagesHeadersAloneStopScripts(t *testing.T) {
	node, err := rpc.NewNode(rpc.NewKey())
	check(t, err)
	defer node.Close()
	page := rpchttp.Debug(node)
	for _, guarded := range []bool{true, false} {
		document := open(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if guarded {
				page.ServeHTTP(w, r)
			}
			_, _ = io.WriteString(w, "<html><title>plain</title>"+markup)
		}))).document()
		if title := text(elements(document, "title")[0]); (title == "hijacked") == guarded {
			t.Errorf("with the page's headers %v, the title is %q", guarded, title)
		}
	}
}
