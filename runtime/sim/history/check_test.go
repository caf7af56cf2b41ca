package history

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
)

// A change is a read, a write, an addition or a swap, on a number below 4.
type change struct{ kind, operand int }

var number = Model[int, change, int]{MaxSteps: defaultMaxSteps, Step: func(n int, c change) (next, out int) {
	return []int{n, c.operand, (n + c.operand) % 4, c.operand}[c.kind], []int{n, 0, 0, n}[c.kind]
}}

// randomHistory overlaps a few operations, and gets an output wrong now and then.
func randomHistory(r *rand.Rand) (entries []entry[change, int]) {
	state := 0
	for i := range int64(1 + r.IntN(9)) {
		op := &Operation[change, int]{in: change{r.IntN(4), r.IntN(4)}}
		// The last digits keep the ticks apart.
		op.called.Tick, op.returned.Tick = (10+i-r.Int64N(3))*100+i, (10+i+r.Int64N(3))*100+50+i
		isKnown := r.IntN(3) > 0
		if isKnown || r.IntN(2) == 0 {
			state, op.out = number.Step(state, op.in)
		}
		if r.IntN(8) == 0 {
			op.out = r.IntN(4)
		}
		entries = append(entries, entry[change, int]{op, isKnown})
	}
	return entries
}

// plainlyLegal asks porcupine, with no pruning and no limit.
func plainlyLegal(entries []entry[change, int]) bool {
	var operations []porcupine.Operation
	for _, e := range entries {
		op := porcupine.Operation{Input: e, Call: e.called.Tick, Return: math.MaxInt64}
		if e.known {
			op.Return = e.returned.Tick
		}
		operations = append(operations, op)
	}
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return 0 },
		Step: func(state, input, _ any) (bool, any) {
			e := input.(entry[change, int])
			next, out := number.Step(state.(int), e.in)
			return !e.known || out == e.out, next
		},
	}, operations)
}

func TestPruningChangesNoVerdictAndConflictsAreMinimal(t *testing.T) {
	r, verdicts := rand.New(rand.NewPCG(1, 2)), map[verdict]int{}
	for i := range 5000 {
		entries := randomHistory(r)
		got, _ := number.check(entries, number.MaxSteps)
		if verdicts[got]++; got == undecided || (got == legal) != plainlyLegal(entries) {
			t.Fatalf("history %d has the verdict %d", i, got)
		}
		if got == legal {
			continue
		}
		conflict := number.conflict(entries)
		legalKnowing := func(kept []*Operation[change, int]) bool {
			vaguer := slices.Clone(entries)
			for j, e := range vaguer {
				vaguer[j].known = slices.Contains(kept, e.Operation)
			}
			return plainlyLegal(vaguer)
		}
		if legalKnowing(conflict) {
			t.Fatalf("history %d: its conflict is none", i)
		}
		for j := range conflict {
			if !legalKnowing(slices.Delete(slices.Clone(conflict), j, j+1)) {
				t.Fatalf("history %d: its conflict does not need operation %d", i, j)
			}
		}
	}
	if min(verdicts[legal], verdicts[illegal]) < 1000 {
		t.Errorf("the verdicts are too one-sided to show much: %v", verdicts)
	}
}
