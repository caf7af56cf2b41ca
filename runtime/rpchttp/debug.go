package rpchttp

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var (
	//go:embed debug.html
	debugHTML string
	//go:embed refresh.js
	refreshJS string
)

// Debug returns a page that shows the node's services, peers, calls in flight, failures,
// latencies, fibers, parallel handlers and stalls. It covers the loops that serve the node's
// services, and any others that are given. It works at any path, and while a loop is stalled.
//
// From this call on, the node times its calls, and remembers its latest failures and lost
// peers. The page has no access control: mount it where only operators reach it, as with
// net/http/pprof.
func Debug(node *rpc.Node, others ...*loop.Loop) http.Handler {
	n := (*engine.Node)(node)
	past := observe.Add(n.Observers(), new(history)) // all of a node's pages share the first
	// A browser hashes a script after it has made the line ends alike.
	script := strings.ReplaceAll(refreshJS, "\r", "")
	hash := sha256.Sum256([]byte(script))
	policy := "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	layout := template.Must(template.New("debug").Funcs(template.FuncMap{
		"short": short, "clip": clip, "until": time.Until,
		"refreshScript": func() template.JS { return template.JS(script) },
	}).Parse(debugHTML))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body bytes.Buffer
		if err := layout.Execute(&body, newPage(n, past, others, viewOf(r.URL.Query()))); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cache-Control", "no-store")
		_, _ = body.WriteTo(w) // the reader may have left
	})
}

// A history is what a node's pages remember of calls and connections that are over. It implements observe.Observer.
type history struct {
	latencies latencies
	failures  failures
	gone      gonePeers
}

func (*history) Begin(*observe.Call)            {}
func (h *history) Abandoned(c *observe.Call)    { h.failures.add(c, c.Failure) }
func (h *history) PeerGone(p observe.PeerState) { h.gone.add(p) }

func (h *history) End(c *observe.Call, err error) {
	if c.Duplicate {
		return
	}
	h.latencies.add(c, err)
	if err != nil && c.Failure == nil {
		h.failures.add(c, err)
	}
}

// wasRefused reports whether a call is known not to have run.
func wasRefused(c *observe.Call, err error) bool {
	return c.Refused || !c.Incoming && status.NotExecuted(err)
}
