package history

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/audit"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

const (
	// explainingChecks is the work allowed for finding a conflict, in units of Model.MaxSteps.
	explainingChecks = 8
	maxNamed         = 8
)

// conflict returns a few operations of an illegal history that no order explains,
// whatever became of the others, in the order of their returns.
//
// It forgets the others' outcomes and does not remove them: without its write,
// any read would look wrong.
func (m Model[State, In, Out]) conflict(entries []entry[In, Out]) []*Operation[In, Out] {
	suspects := known(entries)
	// The conflict ends with the first return that cannot be explained.
	last := sort.Search(len(suspects)-1, func(i int) bool {
		verdict, _ := m.check(knowingOnly(entries, suspects[:i+1]), m.MaxSteps)
		return verdict == illegal
	})
	suspects = suspects[:last+1]

	budget := explainingChecks * m.MaxSteps
	for size := len(suspects) / 2; size > 0; size = min(size-1, (size+1)/2) {
		for at := 0; at < len(suspects)-1 && budget > 0; {
			fewer := slices.Delete(slices.Clone(suspects), at, min(at+size, len(suspects)-1))
			verdict, steps := m.check(knowingOnly(entries, fewer), m.MaxSteps)
			if budget -= steps + len(entries); verdict == illegal {
				suspects = fewer
			} else {
				at += size
			}
		}
	}
	return suspects
}

// known returns the operations whose outcomes are known, in the order of their returns.
func known[In any, Out comparable](entries []entry[In, Out]) (operations []*Operation[In, Out]) {
	for _, e := range entries {
		if e.known {
			operations = append(operations, e.Operation)
		}
	}
	slices.SortFunc(operations, func(a, b *Operation[In, Out]) int { return byReturn(a, b.returned.Tick) })
	return operations
}

func byReturn[In any, Out comparable](op *Operation[In, Out], tick int64) int {
	return cmp.Compare(op.returned.Tick, tick)
}

// knowingOnly returns the history up to the last return of kept, with all other outcomes unknown.
func knowingOnly[In any, Out comparable](entries []entry[In, Out], kept []*Operation[In, Out]) (vaguer []entry[In, Out]) {
	for _, e := range entries {
		if e.called.Tick < kept[len(kept)-1].returned.Tick {
			_, e.known = slices.BinarySearchFunc(kept, e.returned.Tick, byReturn)
			vaguer = append(vaguer, e)
		}
	}
	return vaguer
}

// describe lists the last operations of a conflict, and returns their calls and returns.
func describe[In any, Out comparable](conflict []*Operation[In, Out]) (text string, focus []audit.Moment) {
	var b strings.Builder
	if len(conflict) == 1 {
		b.WriteString("No order of the operations explains this result:\n")
	} else {
		b.WriteString("No order of the operations explains these results together:\n")
	}
	if omitted := len(conflict) - maxNamed; omitted > 0 {
		fmt.Fprintf(&b, "    (%d earlier operations, which may play a part)\n", omitted)
		conflict = conflict[omitted:]
	}
	for _, op := range conflict {
		what := trace.OneLine(fmt.Sprintf("%+v returns %s", op.in, output[Out]{op.out}))
		fmt.Fprintf(&b, "    %s to %s  %s: %s\n", trace.Clock(op.called.At), trace.Clock(op.returned.At), op.called.Node, what)
		focus = append(focus, op.called, op.returned)
	}
	return b.String(), focus
}
