package rpchttp

import (
	"bytes"
	_ "embed"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// maxRows is the length of a table unless the reader asks for all of it.
	maxRows = 200
	// maxDumped is how many fibers are dumped unasked: a dump pauses the program.
	maxDumped = 5000
)

//go:embed debug.html
var debugHTML string

// Debug returns a page that shows the node's services, peers, calls in flight,
// latencies, fibers and stalls. It covers the loops that serve the node's services,
// and any others that are given. It works at any path, and while a loop is stalled.
//
// From this call on, the node times its calls. The page has no access control:
// mount it where only operators reach it, as with net/http/pprof.
func Debug(node *rpc.Node, others ...*loop.Loop) http.Handler {
	n := (*engine.Node)(node)
	n.TimeCalls()
	layout := template.Must(template.New("debug").Funcs(template.FuncMap{"short": short, "until": time.Until}).Parse(debugHTML))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := newPage(n, others, r.URL.Query().Has("all"))
		var body bytes.Buffer
		if err := layout.Execute(&body, p); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		if seconds, err := strconv.Atoi(r.URL.Query().Get("refresh")); err == nil && seconds > 0 {
			w.Header().Set("Refresh", strconv.Itoa(seconds))
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = body.WriteTo(w) // the reader may have left
	})
}

type page struct {
	engine.Snapshot
	Self      engine.Member
	Ready     bool
	Peers     table[engine.PeerState]
	Calls     table[engine.CallState]
	Latencies []engine.Latency
	Loops     []loopState
}

type table[T any] struct {
	Rows    []T
	Omitted int
}

func tableOf[T any](rows []T, all bool) table[T] {
	if all || len(rows) <= maxRows {
		return table[T]{Rows: rows}
	}
	return table[T]{rows[:maxRows], len(rows) - maxRows}
}

type loopState struct {
	sched.Vitals
	Name   string
	Fibers table[crowd]
}

// A crowd is fibers that differ only in age. It has the oldest's.
type crowd struct {
	loop.Fiber
	Count int
}

func newPage(n *engine.Node, others []*loop.Loop, all bool) page {
	s := n.Snapshot()
	p := page{
		Snapshot: s, Self: n.Self(), Ready: n.Ready(), Latencies: n.Latencies(),
		Peers: tableOf(s.Peers, all), Calls: tableOf(n.Calls(), all),
	}
	for _, other := range others {
		if l := opaque.Open(other); !slices.Contains(s.Loops, l) {
			s.Loops = append(s.Loops, l)
		}
	}
	parked := 0
	for _, l := range s.Loops {
		state := loopState{Vitals: l.Vitals(), Name: l.Name()}
		p.Loops, parked = append(p.Loops, state), parked+state.Parked
	}
	for i, l := range s.Loops {
		if all || parked <= maxDumped {
			p.Loops[i].Fibers = tableOf(crowds(opaque.New[loop.Loop](l).Fibers()), all)
		} else {
			p.Loops[i].Fibers.Omitted = p.Loops[i].Parked
		}
	}
	return p
}

func crowds(oldestFirst []loop.Fiber) (all []crowd) {
	places := map[loop.Fiber]int{}
	for _, f := range oldestFirst {
		ageless := f
		ageless.Age = 0
		at, known := places[ageless]
		if !known {
			at, all = len(all), append(all, crowd{Fiber: f})
			places[ageless] = at
		}
		all[at].Count++
	}
	return all
}

// short keeps three digits.
func short(d time.Duration) string {
	unit := time.Nanosecond
	for d.Abs() >= 1000*unit && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}
