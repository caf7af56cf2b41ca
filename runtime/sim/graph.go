package sim

import (
	"cmp"
	"io"
	"slices"
	"strconv"

	"github.com/rpcgen/rpcgen/internal/dot"
)

// A graph is what a search has seen. A nil graph records nothing.
type graph struct {
	keys    []string // by state
	edges   []*edge
	failure string
}

// An edge is a move. It has several targets if a choice was made within it.
type edge struct {
	from  int
	label string
	to    []int
	ends  bool // the run, with success
	// twin leads to the same states, and was followed in this one's place.
	twin *edge
}

const failedState = -1

func (g *graph) add(from int, label string, twin *edge) *edge {
	e := &edge{from: from, label: label, twin: twin}
	g.edges = append(g.edges, e)
	return e
}

func (g *graph) reach(by *edge, state int, key string) {
	if g != nil && state == len(g.keys) {
		g.keys = append(g.keys, key)
	}
	if by != nil && !slices.Contains(by.to, state) {
		by.to = append(by.to, state)
	}
}

func (g *graph) fail(by *edge, message string) {
	if g != nil {
		g.failure = message
		g.reach(by, failedState, "")
	}
}

func (g *graph) write(out io.Writer, caption string) error {
	drawn := dot.Graph{Caption: caption}
	for state, key := range g.keys {
		drawn.Nodes = append(drawn.Nodes, dot.Node{Label: cmp.Or(key, strconv.Itoa(state))})
	}
	if g.failure != "" {
		drawn.Nodes = append(drawn.Nodes, dot.Node{Label: g.failure, Bad: true})
	}
	for _, e := range g.edges {
		followed := cmp.Or(e.twin, e)
		if followed.ends {
			// The run's end is not drawn as a state: its last state is marked instead.
			drawn.Nodes[e.from].Accepting = true
		}
		for _, to := range followed.to {
			bad := to == failedState
			if bad {
				to = len(g.keys)
			}
			drawn.Edges = append(drawn.Edges, dot.Edge{From: e.from, To: to, Label: e.label, Bad: bad})
		}
	}
	return drawn.Write(out)
}
