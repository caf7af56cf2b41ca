package model

import "slices"

type (
	nodeID int32
	edgeID int32
)

const noEdge edgeID = -1

// A graph is the result of exploration, and never changes after it. Nodes are
// in order of distance from the first, and edges in order of their source.
type graph struct {
	spec       *spec
	nodes      []node
	edges      []edge
	labels     []label
	numbers    map[place]nodeID
	called     map[*action]bool
	violations []violation
	// stopped names the limit that left exploration unfinished.
	stopped string
}

// A place is a state of the model at a stage of the scenario.
type place struct {
	state string
	stage *stage
}

// mayEnd reports whether a place accepts, given that it is at rest.
func (s *spec) mayEnd(at place) bool { return at.stage.complete && allHold(s.accepting, at.state) }

type node struct {
	place
	// The node's edges are from first up to end.
	first, end edgeID
	// via ends a shortest path from the start.
	via edgeID
	// wayOut starts a shortest path to an accepting or unexpanded node.
	wayOut                      edgeID
	expanded, accepting, broken bool
}

// dead reports that no accepting node can be reached, however far exploration went on.
func (n *node) dead() bool { return n.expanded && !n.accepting && n.wayOut == noEdge }

type edge struct {
	from, to nodeID
	label    int32
}

type violation struct {
	invariant string
	at        nodeID
}

func (g *graph) label(e edgeID) label { return g.labels[g.edges[e].label] }

// findWaysOut searches backwards from the nodes that accept or might lead to one that does.
func (g *graph) findWaysOut() {
	// The edges into a node are a list through nextInto.
	into, nextInto := slices.Repeat([]edgeID{noEdge}, len(g.nodes)), make([]edgeID, len(g.edges))
	for e, step := range slices.Backward(g.edges) {
		into[step.to], nextInto[e] = edgeID(e), into[step.to]
	}
	var queue []nodeID
	for n := range g.nodes {
		if !g.nodes[n].dead() {
			queue = append(queue, nodeID(n))
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for e := into[queue[0]]; e != noEdge; e = nextInto[e] {
			if from := g.edges[e].from; g.nodes[from].dead() {
				g.nodes[from].wayOut, queue = e, append(queue, from)
			}
		}
	}
}

// pathTo returns a shortest path from the start.
func (g *graph) pathTo(n nodeID) (path []edgeID) {
	for e := g.nodes[n].via; e != noEdge; e = g.nodes[g.edges[e].from].via {
		path = append(path, e)
	}
	slices.Reverse(path)
	return path
}

// pathOut returns a shortest path to an accepting node.
func (g *graph) pathOut(n nodeID) (path []edgeID) {
	for e := g.nodes[n].wayOut; e != noEdge; e = g.nodes[g.edges[e].to].wayOut {
		path = append(path, e)
	}
	return path
}

// nearest returns a shortest path from any of the sources whose last edge is
// wanted, or nil if there is none by way of limit nodes. It takes only edges
// that are usable and lead to no dead end.
func (g *graph) nearest(sources []nodeID, limit int, usable, wanted func(edgeID) bool) []edgeID {
	via := map[nodeID]edgeID{}
	for _, n := range sources {
		via[n] = noEdge
	}
	for queue := slices.Clone(sources); len(queue) > 0 && limit > 0; queue, limit = queue[1:], limit-1 {
		from := &g.nodes[queue[0]]
		open := func(e edgeID) bool { return usable(e) && !g.nodes[g.edges[e].to].dead() }
		for e := from.first; e < from.end; e++ {
			if !wanted(e) || !open(e) {
				continue
			}
			var path []edgeID
			for ; e != noEdge; e = via[g.edges[e].from] {
				path = append(path, e)
			}
			slices.Reverse(path)
			return path
		}
		for e := from.first; e < from.end; e++ {
			if _, visited := via[g.edges[e].to]; !visited && open(e) {
				via[g.edges[e].to], queue = e, append(queue, g.edges[e].to)
			}
		}
	}
	return nil
}

func anyEdge(edgeID) bool { return true }

// find returns the edge for a move between two places, if exploration found it.
func (g *graph) find(from, to place, l labelKey) edgeID {
	n, known := g.numbers[from]
	if !known {
		return noEdge
	}
	for e := g.nodes[n].first; e < g.nodes[n].end; e++ {
		if g.label(e).labelKey == l && g.nodes[g.edges[e].to].place == to {
			return e
		}
	}
	return noEdge
}
