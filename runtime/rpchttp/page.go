package rpchttp

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

const (
	// maxRows is the length of a table unless the reader asks for all of it.
	maxRows = 200
	// maxDumped is how many stacks are read unasked: that pauses the program.
	maxDumped = 5000
	// maxText is how many bytes are kept of a text that a peer may have chosen.
	maxText = 500
	// maxRefresh is a day. A browser's timer fires at once if it is set too far ahead.
	maxRefresh = 24 * 60 * 60
)

// A view is what the reader has asked for.
type view struct {
	all     bool
	Refresh int // seconds, or zero
}

func viewOf(query url.Values) view {
	seconds, _ := strconv.Atoi(query.Get("refresh")) // zero if it is no number
	return view{query.Has("all"), min(max(seconds, 0), maxRefresh)}
}

// Refreshing returns a link to the same view at another rate.
func (v view) Refreshing(seconds int) string {
	var query []string
	if v.all {
		query = append(query, "all")
	}
	if seconds > 0 {
		query = append(query, "refresh="+strconv.Itoa(seconds))
	}
	return "?" + strings.Join(query, "&")
}

type table[T any] struct {
	Rows    []T
	Omitted int
	view    view
}

// tableOf keeps the first rows, so those that show trouble must come first.
func tableOf[T any](rows []T, v view) table[T] {
	if v.all || len(rows) <= maxRows {
		return table[T]{Rows: rows}
	}
	return table[T]{rows[:maxRows], len(rows) - maxRows, v}
}

// ShowAll returns a link.
func (t table[T]) ShowAll() string { return view{all: true}.Refreshing(t.view.Refresh) }

type page struct {
	view
	observe.Snapshot
	Now       time.Time
	Self      engine.Member
	Ready     bool
	Peers     table[peerRow]
	Calls     table[observe.CallState]
	Abandoned int
	Failures  table[failureRow]
	Latencies []latencyRow
	Loops     []loopState
	Handlers  table[crowd]
}

type loopState struct {
	sched.Vitals
	Name   string
	Stuck  bool
	Fibers table[crowd]
}

func newPage(n *engine.Node, past *history, others []*loop.Loop, v view) page {
	s, calls := n.Snapshot(), n.Calls()
	troubledFirst(calls, func(c observe.CallState) bool { return !c.Deadline.IsZero() && time.Until(c.Deadline) <= 0 })
	abandoned := troubledFirst(calls, func(c observe.CallState) bool { return c.Abandoned != nil })
	p := page{
		view: v, Snapshot: s, Self: n.Self(), Ready: n.Ready(),
		Peers: tableOf(past.gone.rows(s.Peers), v), Calls: tableOf(calls, v), Abandoned: abandoned,
		Failures: tableOf(past.failures.rows(), v), Latencies: past.latencies.rows(), Now: time.Now(),
	}
	for _, other := range others {
		if l := opaque.Open(other); !slices.Contains(s.Loops, l) {
			s.Loops = append(s.Loops, l)
		}
	}
	p.addStacks(s.Loops, slices.DeleteFunc(slices.Clone(calls), func(c observe.CallState) bool { return c.Goroutine == 0 }))
	return p
}

func (p *page) addStacks(loops []*sched.Loop, parallel []observe.CallState) {
	count := len(parallel)
	for _, l := range loops {
		state := loopState{Vitals: l.Vitals(), Name: l.Name(), Stuck: l.Stuck()}
		p.Loops, count = append(p.Loops, state), count+state.Parked
	}
	if !p.all && count > maxDumped {
		for i, l := range p.Loops {
			p.Loops[i].Fibers = table[crowd]{Omitted: l.Parked, view: p.view}
		}
		p.Handlers = table[crowd]{Omitted: len(parallel), view: p.view}
		return
	}
	for i, l := range loops {
		p.Loops[i].Fibers = tableOf(fiberCrowds(opaque.New[loop.Loop](l)), p.view)
	}
	p.Handlers = tableOf(handlerCrowds(parallel), p.view)
}

// troubledFirst keeps the order otherwise, and returns how many are troubled.
func troubledFirst[T any](rows []T, troubled func(T) bool) (count int) {
	var rest []T
	for _, row := range rows {
		if troubled(row) {
			rows[count] = row
			count++
		} else {
			rest = append(rest, row)
		}
	}
	copy(rows[count:], rest)
	return count
}

// short keeps three digits.
func short(d time.Duration) string {
	unit := time.Nanosecond
	for d.Abs() >= 1000*unit && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}

// clip returns valid UTF-8 that does not keep a long text in memory.
func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
