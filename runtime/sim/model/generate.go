package model

const (
	// A test stops looking for more to cover at a length that doubles from
	// firstLength to fullLength, so that the first failure is short to read.
	firstLength, fullLength = 5, 40
	// detourNodes bounds each such look, and keeps generation linear.
	detourNodes = 200
)

// A tour is a path from the start to an accepting node.
type tour struct {
	path []edgeID
	// goals are the edges that no earlier tour has.
	goals []edgeID
}

// tours covers every edge that leads to no dead end. Each tour goes to the
// shallowest edge not yet covered, then greedily on to others nearby.
func (g *graph) tours() (tours []tour) {
	covered := make([]bool, len(g.edges))
	uncovered := func(e edgeID) bool { return !covered[e] }
	usual := firstLength
	for first, step := range g.edges {
		if covered[first] || g.nodes[step.to].dead() {
			continue
		}
		var (
			t  tour
			at nodeID
		)
		walk := func(path []edgeID) {
			for _, e := range path {
				if !covered[e] {
					covered[e], t.goals = true, append(t.goals, e)
				}
				t.path, at = append(t.path, e), g.edges[e].to
			}
		}
		walk(append(g.pathTo(step.from), edgeID(first)))
		// A tour with a long way in and out covers more edges, so that the way is worth it.
		for length := max(usual, 2*(len(t.path)+len(g.pathOut(at)))); len(t.path) < length; {
			detour := g.nearest([]nodeID{at}, detourNodes, anyEdge, uncovered)
			if detour == nil {
				break
			}
			walk(detour)
		}
		walk(g.pathOut(at))
		tours, usual = append(tours, t), min(2*usual, fullLength)
	}
	if len(tours) == 0 {
		return []tour{{}} // which still checks that nothing is emitted
	}
	return tours
}
