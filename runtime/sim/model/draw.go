package model

import (
	"io"
	"strings"

	"github.com/rpcgen/rpcgen/internal/dot"
)

var lineOf = [...]dot.Line{controllable: dot.Solid, observable: dot.Dashed, hidden: dot.Dotted}

// WriteDOT draws the graph for Graphviz. Calls are solid, events dashed and
// hidden steps dotted. Accepting states have a double border, and unexplored
// ones a dashed one. Dead ends, states that break an invariant and the steps
// into either are red.
func (g *Graph[S]) WriteDOT(w io.Writer) error { return g.graph.drawing().Write(w) }

func (g *graph) drawing() *dot.Graph {
	d := &dot.Graph{Caption: g.summary()}
	for id, n := range g.nodes {
		lines := []string{g.stateText(nodeID(id))}
		for _, invariant := range g.spec.invariants {
			if n.broken && !invariant.holds(n.state) {
				lines = append(lines, "breaks: "+invariant.name)
			}
		}
		d.Nodes = append(d.Nodes, dot.Node{
			Label: strings.Join(lines, "\n"), Accepting: n.accepting, Bad: n.broken || n.dead(), Unexplored: !n.expanded,
		})
	}
	for _, e := range g.edges {
		l := g.labels[e.label]
		// The line shows the kind of action, which is the label's first word.
		_, text, _ := strings.Cut(l.String(), " ")
		d.Edges = append(d.Edges, dot.Edge{
			From: int(e.from), To: int(e.to), Label: text, Line: lineOf[l.action.kind],
			Bad: d.Nodes[e.to].Bad && !d.Nodes[e.from].Bad,
		})
	}
	return d
}
