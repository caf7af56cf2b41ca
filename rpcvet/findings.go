package rpcvet

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// A finding is a blocking call, a wait under a lock, an escape of a handler's context, or a leftover of gRPC.
// It is made at the bottom of a chain of calls, and learns the rest on its way up.
type finding struct {
	what, fix, lock string
	escapes         bool
	// leftover is the message for a leftover.
	leftover string
	// where is the place of what, and path the functions from the fiber's own down to there.
	where string
	path  *hop
	// starter put the fiber on a loop, at startedAt.
	starter, startedAt string
	// culprit identifies the step to mend: the blocking call, or the call under the lock.
	culprit stepID
	// pos is the step of the package under analysis that is nearest to the culprit.
	pos token.Pos
	// entry identifies the step of the fiber's own function.
	entry stepID
}

type stepID struct {
	function string
	index    int
}

type hop struct {
	label string
	next  *hop
}

// through returns the finding as the callers of in see it. They called it with the locks inherited.
func (f finding) through(in *function, index int, own bool, inherited []string) finding {
	s := in.Steps[index]
	if in.Generated {
		if f.starter != "" && f.startedAt == "" {
			f.starter = in.Label
		} else if f.where == "" {
			f.what = in.Label
		}
		return f
	}
	id := stepID{in.Name, index}
	f.where = cmp.Or(f.where, s.Where)
	if f.starter != "" {
		f.startedAt = cmp.Or(f.startedAt, s.Where)
	} else if f.entry = id; !in.RangeBody {
		f.path = &hop{in.Label, f.path}
	}
	if f.culprit.function == "" && (!slices.Contains(inherited, f.lock) || in.RangeBody) {
		f.culprit = id
	}
	if f.culprit.function != "" && own && !f.pos.IsValid() {
		f.pos = s.pos
	}
	return f
}

func startedBy(starter string, findings []finding) []finding {
	findings = slices.Clone(findings)
	for i := range findings {
		findings[i].starter = cmp.Or(findings[i].starter, starter)
	}
	return findings
}

// A findingSet keeps one path to each culprit from each place.
type findingSet struct {
	all  []finding
	seen map[findingKey]bool
}

type findingKey struct {
	pos     token.Pos
	culprit stepID
	lock    string
}

// maxForeign is how many findings one function of another package passes up.
const maxForeign = 32

func (s *findingSet) add(f finding) {
	key := findingKey{f.pos, f.culprit, f.lock}
	if s.seen[key] || !f.pos.IsValid() && len(s.all) >= maxForeign {
		return
	}
	if s.seen == nil {
		s.seen = map[findingKey]bool{}
	}
	s.seen[key] = true
	s.all = append(s.all, f)
}

func (f finding) diagnostic() analysis.Diagnostic {
	var path strings.Builder
	for h := f.path; h != nil; h = h.next {
		path.WriteString(h.label + " -> ")
	}
	route := fmt.Sprintf("%s at %s runs %s%s at %s", f.starter, f.startedAt, &path, f.what, f.where)
	if f.leftover != "" {
		return analysis.Diagnostic{Pos: f.pos, Category: "grpc", Message: fmt.Sprintf(
			"%s (%s at %s leads to %s%s at %s)", f.leftover, f.starter, f.startedAt, &path, f.what, f.where)}
	}
	if f.escapes {
		return analysis.Diagnostic{Pos: f.pos, Category: "context", Message: fmt.Sprintf(
			"%s gives the handler's context to a goroutine that it does not wait for, and the context ends with the handler: use context.WithoutCancel, or wait (%s)", f.what, route)}
	}
	if once, ok := strings.CutPrefix(f.lock, oncePrefix); ok {
		return analysis.Diagnostic{Pos: f.pos, Category: "mutex", Message: fmt.Sprintf(
			"the function of %s waits for %s, so the next fiber to call it stalls the loop for good: use a loop.Mutex, or share a loop.Future (%s)", once, f.what, route)}
	}
	if f.lock != "" {
		return analysis.Diagnostic{Pos: f.pos, Category: "mutex", Message: fmt.Sprintf(
			"%s is held across a wait for %s, so the next fiber to lock it stalls the loop for good: unlock first, or use a loop.Mutex (%s)", f.lock, f.what, route)}
	}
	return analysis.Diagnostic{Pos: f.pos, Category: "blocking", Message: fmt.Sprintf("%s blocks the loop: %s (%s)", f.what, f.fix, route)}
}

// reportStalls walks from each function of the package, off the loops, to the fibers that it starts.
func reportStalls(pass *analysis.Pass, p *program) {
	w := &walker{p, map[visit]outcome{}, map[*function]bool{}}
	var findings findingSet
	// A function that others call is best judged with their arguments, so it comes last.
	for _, last := range []bool{false, true} {
		for _, f := range p.own.Functions {
			if !w.visited[f] && !f.Generated && (last || f.Parent == "" && len(p.callers[f.Name]) == 0) {
				for _, found := range w.walk(p.frame(frame{function: f}), state{}).findings {
					findings.add(found)
				}
			}
		}
	}
	slices.SortStableFunc(findings.all, func(a, b finding) int { return cmp.Compare(a.pos, b.pos) })
	for _, f := range findings.all {
		if id := fmt.Sprint(f.entry, f.culprit); f.pos.IsValid() && !p.reported[id] {
			p.own.Reported = append(p.own.Reported, id)
			pass.Report(f.diagnostic())
		}
	}
}
