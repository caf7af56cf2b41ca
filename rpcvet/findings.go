package rpcvet

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// A finding is a blocking call, or a wait under a lock. It is made at the bottom
// of a chain of calls, and learns the rest on its way up.
type finding struct {
	what, fix, lock string
	// where is the place of what, and path the functions from the fiber's own down to there.
	where string
	path  []string
	// starter put the fiber on a loop, at startedAt.
	starter, startedAt string
	// culprit identifies the step to mend: the blocking call, or the call under the lock.
	culprit string
	// pos is the step of the package under analysis that is nearest to the culprit.
	pos token.Pos
	// entry identifies the step of the fiber's own function.
	entry string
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
	id := fmt.Sprint(in.Name, " ", index)
	f.where = cmp.Or(f.where, s.Where)
	if f.starter != "" {
		f.startedAt = cmp.Or(f.startedAt, s.Where)
	} else if f.entry = id; !in.RangeBody {
		f.path = append([]string{in.Label}, f.path...)
	}
	if f.culprit == "" && (!slices.Contains(inherited, f.lock) || in.RangeBody) {
		f.culprit = id
	}
	if f.culprit != "" && own && !f.pos.IsValid() {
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

// addFinding keeps one path to each culprit from each place.
func addFinding(findings []finding, f finding) []finding {
	if slices.ContainsFunc(findings, func(g finding) bool { return g.pos == f.pos && g.culprit == f.culprit && g.lock == f.lock }) {
		return findings
	}
	return append(findings, f)
}

func (f finding) diagnostic() analysis.Diagnostic {
	path := strings.Join(append(slices.Clip(f.path), f.what), " -> ")
	route := fmt.Sprintf("%s at %s runs %s at %s", f.starter, f.startedAt, path, f.where)
	if f.lock != "" {
		return analysis.Diagnostic{Pos: f.pos, Category: "mutex", Message: fmt.Sprintf(
			"%s is held across a wait for %s, so the next fiber to lock it stalls the loop for good: unlock first, or use a loop.Mutex (%s)", f.lock, f.what, route)}
	}
	return analysis.Diagnostic{Pos: f.pos, Category: "blocking", Message: fmt.Sprintf("%s blocks the loop: %s (%s)", f.what, f.fix, route)}
}

// reportStalls walks from each function of the package, off the loops, to the fibers that it starts.
func reportStalls(pass *analysis.Pass, p *program) {
	w := &walker{p, map[visit]outcome{}, map[*function]bool{}}
	var findings []finding
	// A function that others call is best judged with their arguments, so it comes last.
	for _, last := range []bool{false, true} {
		for _, f := range p.own.Functions {
			if !w.visited[f] && !f.Generated && (last || f.Parent == "" && len(p.callers[f.Name]) == 0) {
				for _, found := range w.walk(p.frame(frame{function: f}), state{}).findings {
					findings = addFinding(findings, found)
				}
			}
		}
	}
	slices.SortStableFunc(findings, func(a, b finding) int { return cmp.Compare(a.pos, b.pos) })
	for _, f := range findings {
		if id := f.entry + " " + f.culprit; f.pos.IsValid() && !p.reported[id] {
			p.own.Reported = append(p.own.Reported, id)
			pass.Report(f.diagnostic())
		}
	}
}
