package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpchttp"
)

func TestRefreshKeepsTheAnchorAndOpenStacks(t *testing.T) {
	node, err := rpc.NewNode(rpc.NewKey())
	check(t, err)
	defer node.Close()
	moveOn, move := context.WithCancel(t.Context())
	defer move()
	park := func(name string) {
		node.Go(func(ctx context.Context) {
			if name == "moving" {
				_ = loop.Sleep(moveOn, time.Hour)
			}
			_ = loop.Sleep(ctx, time.Hour)
		}, loop.Name(name))
	}
	park("moving")
	for i := range 40 {
		park(fmt.Sprint("resting", i))
	}
	var down atomic.Bool
	page := rpchttp.Debug(node)
	b := open(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "no upstream", http.StatusBadGateway)
			return
		}
		page.ServeHTTP(w, r)
	}))+"?all")

	b.click(`a[href*="refresh"]`)
	b.await(`location.search == "?all&refresh=2" && document.readyState == "complete"`)
	b.awaitText("#fibers", "resting39")
	b.click(`a[href="#fibers"]`)
	b.click("#fibers tbody tr:nth-child(1) summary")
	b.click("#fibers tbody tr:nth-child(3) summary")
	const state = `[location.hash, scrollY, ...[...document.querySelectorAll("details[open] summary")].map(s => s.textContent)]`
	before := b.eval(state)
	if b.eval("scrollY") == "0" || before != "#fibers,"+b.eval("scrollY")+",moving,resting1" {
		t.Fatalf("before a refresh, the page has %s", before)
	}

	move()
	park(markup)
	b.awaitText("#fibers", "hijacked")
	if after := b.eval(state); after != before || b.eval(`document.title.includes("hijacked")`) != "false" {
		t.Errorf("a refresh changed %s to %s, with the title %q", before, after, b.eval("document.title"))
	}

	down.Store(true)
	b.awaitText("body", "out of date.*resting39")
	down.Store(false)
	b.await(`!document.body.innerText.includes("out of date")`)
}
