package browser_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
	"github.com/rpcgen/rpcgen/runtime/sim/history"
)

var diagrams = flag.String("diagrams", "", "write pictures of the simulator's diagrams to this `folder`")

var longLine = strings.Repeat("a long line, ", 40) + strings.Repeat("x", 300) + " 日本語の行 ends here"

// staleRead has a client call servers, which are added in the reverse of the order
// of their first events. Its history has a conflict, and many events follow that.
func staleRead(servers, rounds int) func(*sim.World) {
	return func(w *sim.World) {
		w.SetLink(sim.Link{Latency: time.Millisecond, Jitter: time.Millisecond})
		nodes := make([]*sim.Node, servers)
		for i := servers - 1; i >= 0; i-- {
			nodes[i] = w.Node(fmt.Sprint("server", i), func(n *sim.Node) { testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{}, rpc.OnLoop) })
		}
		h := history.New(w, history.KV())
		w.Client("client", func(ctx context.Context, node *rpc.Node) error {
			probe := func(i int) *testsvc.ProbeClient { return testsvc.NewProbeClient(node.Peer(nodes[i%servers].Name())) }
			chat := func() {
				for i := range rounds {
					_ = probe(i+1).Note(ctx, []byte("hello"))
					_, _ = probe(i).Echo(ctx, fmt.Append(nil, "round ", i))
				}
			}
			w.Logf("%s", markup)
			w.Logf("%s", longLine)
			chat()
			h.Call(history.Put("x", markup)).Return("", nil)
			nodes[0].Crash()
			_ = probe(0).Note(ctx, []byte("too late"))
			_, _ = probe(1).Read(ctx, nil)
			nodes[0].Restart()
			h.Call(history.Get("x")).Return("", nil)
			chat()
			w.SetLink(sim.Link{To: nodes[1], Latency: time.Hour})
			return probe(1).Note(ctx, []byte("slow"))
		})
	}
}

// show loads the diagram of a run that fails.
func (b *tab) show(body func(*sim.World)) {
	b.t.Helper()
	page := sim.Run(b.t, body, sim.MustFail()).Failure.Diagram
	url := serve(b.t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) }))
	ask[struct{}](b, "Page.navigate", params{"url": url})
	b.await(fmt.Sprintf(`location.href == %q && document.readyState == "complete"`, url))
}

func (b *tab) resize(width int) {
	b.t.Helper()
	ask[struct{}](b, "Emulation.setDeviceMetricsOverride", params{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.await(fmt.Sprintf(`innerWidth == %d && document.querySelector("main").classList.contains("stacked") == %t`, width, width < 700))
}

func (b *tab) photographBothSchemes(name string) {
	b.t.Helper()
	if *diagrams == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		ask[struct{}](b, "Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
		b.photograph(filepath.Join(*diagrams, name+"-"+scheme+".png"))
	}
}

// busyTime returns how much processor time the page's thread has used.
func (b *tab) busyTime() time.Duration {
	b.t.Helper()
	type metric struct {
		Name  string
		Value float64
	}
	ask[struct{}](b, "Performance.enable", params{})
	metrics := ask[struct{ Metrics []metric }](b, "Performance.getMetrics", params{}).Metrics
	seconds := metrics[slices.IndexFunc(metrics, func(m metric) bool { return m.Name == "ThreadTime" })].Value
	return time.Duration(seconds * float64(time.Second))
}

// onScreen is an expression for the text of the rows that can be seen whole.
const onScreen = `[...document.querySelectorAll(".row")].filter(row => {
	const box = row.getBoundingClientRect();
	return box.top >= document.querySelector("#headings").getBoundingClientRect().bottom - 1 && box.bottom <= innerHeight + 1;
}).map(row => row.textContent).join("\n")`

func (b *tab) awaitOnScreen(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s.includes(%q)", onScreen, text))
}

func (b *tab) want(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, not %q", expression, got, want)
	}
}

const headings = `[...document.querySelectorAll("#headings span")].map(name => name.textContent)`

func (b *tab) untick(menu, name string) {
	b.t.Helper()
	b.want(fmt.Sprintf(`[...document.querySelectorAll("%s label")].find(label => label.textContent == %q).click()`, menu, name), "undefined")
}

func TestTheSimulatorsDiagram(t *testing.T) {
	b := open(t, serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	run := func(name string, test func(t *testing.T)) {
		t.Run(name, func(own *testing.T) {
			b.t = own
			defer func() { b.t = t }()
			test(own)
		})
	}

	for _, count := range []int{3, 20} {
		run(fmt.Sprint(count, " nodes"), func(*testing.T) {
			b.show(staleRead(count-1, 40))
			for _, width := range []int{1300, 390} {
				b.resize(width)
				picture := func(what string) { b.photographBothSchemes(fmt.Sprintf("%d-%d-%s", count, width, what)) }
				b.click("#start")
				b.awaitOnScreen(markup)
				b.want(`[...document.querySelectorAll(".row")].some(row => row.textContent.endsWith(`+strconv.Quote(longLine)+`))`, "true")
				b.await(`[...document.querySelectorAll("html, header, main, .row")].every(e => e.scrollWidth <= e.clientWidth)`)
				picture("start")
				b.click("#fault")
				b.awaitOnScreen(`lost Probe.Note`)
				picture("fault")
				b.click("#end")
				b.awaitOnScreen(`still in flight Probe.Note`)
				b.awaitOnScreen(`FAIL: the history`)
				b.want(`Math.abs(document.querySelector("#headings").getBoundingClientRect().top - document.querySelector("main").offsetTop) < 1`, "true")
				b.want(`document.querySelectorAll("path.flying").length > 0 && !document.querySelector("path.lost")`, "true")
				picture("end")
			}
		})
	}

	run("rows of many lines scroll evenly", func(*testing.T) {
		b.show(staleRead(2, 40))
		b.resize(390)
		b.click("#end")
		b.want(`(() => {
			const main = document.querySelector("main"), rows = () => [...document.querySelectorAll(".row")];
			const top = row => row.getBoundingClientRect().top;
			let steps = 0;
			for (; main.scrollTop >= 300; steps++) {
				const watched = rows().find(row => top(row) > main.offsetTop), before = top(watched);
				main.scrollTop -= 300;
				main.onscroll();
				if (!rows().some(row => row.textContent == watched.textContent && Math.abs(top(row) - before - 300) < 1)) return "a jolt at " + watched.textContent;
			}
			return steps > 40;
		})()`, "true")
	})

	b.resize(1300)
	run("the failure comes first, and text stays text", func(*testing.T) {
		b.show(staleRead(2, 40))
		b.awaitText("h1", `seed 1 fails: the history of "x" is not linearizable`)
		b.awaitText("#detail", `onerror=document.title.*Get\("x"\) returns ""`)
		b.awaitText("#replay", `^go test .* -sim.replay=1`)
		b.awaitOnScreen(`Get("x") returns ""`)
		b.want(`document.querySelectorAll(".row.marked").length`, "4")
		b.want(headings, "(test),server1,server0,client")
		b.want(`[document.images.length, document.title == "hijacked", performance.getEntriesByType("resource").length]`, "0,false,0")
	})

	run("filters", func(*testing.T) {
		has := func(text string) string { return fmt.Sprintf("%s.includes(%q)", onScreen, text) }
		b.show(staleRead(2, 40))
		b.want(has("Probe.Echo"), "true")
		b.untick("#methods", "Probe.Echo")
		b.want(has("Probe.Echo"), "false")
		b.want(has("Probe.Note")+"&&"+has("server0 ←")+"||"+has("→ server0"), "true")
		b.untick("#nodes", "server0")
		b.untick("#nodes", "client")
		b.want(headings, "(test),server1,(others)")
		b.want(has("→ server0"), "false")
		b.want(has("→ server1"), "true")
		b.want(has(`Get("x") returns ""`), "true") // the reader's place is kept
		b.eval(`Object.assign(document.querySelector("#search"), {value: "SLOW"}).dispatchEvent(new Event("input"))`)
		b.awaitText("#count", `^8 of \d+ events`) // with two faults, four marked events and the failure
	})

	run("a long run", func(t *testing.T) {
		b.show(func(w *sim.World) {
			w.Node("server", func(n *sim.Node) { testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{}, rpc.OnLoop) })
			w.Client("client", func(ctx context.Context, node *rpc.Node) error {
				for i := range 50_000 {
					_ = testsvc.NewProbeClient(node.Peer("server")).Note(ctx, fmt.Append(nil, "note ", i))
					if i%10 == 9 {
						_ = node.Flush(ctx)
					}
				}
				return io.EOF
			})
		})
		b.awaitText("#count", "^100,001 events")
		b.awaitOnScreen("FAIL: client: EOF")
		t.Logf("it opens in %s ms", b.eval(`Math.round(performance.getEntriesByType("navigation")[0].domComplete)`))
		b.eval(`document.querySelector("main").scrollTop /= 2`)
		b.await(`/note 2[45]\d\d\d"/.test(` + onScreen + `)`)
		const jumps = 20
		before := b.busyTime()
		for range jumps {
			b.want(`(main => (main.scrollTop += 5000, main.onscroll(), `+onScreen+` != ""))(document.querySelector("main"))`, "true")
		}
		t.Logf("a jump takes %v of processor time", (b.busyTime()-before)/jumps)
		b.want(`document.querySelectorAll("*").length < 2000`, "true")
		b.eval(`document.querySelector("main").scrollTop = 0`)
		b.awaitOnScreen(`"note 0"`)
	})
}
