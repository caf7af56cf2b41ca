package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

type counterexample struct {
	steps []string
	end   reading
}

// shortest returns a shortest way to a bad state, or nil if there is none. Most
// are short, so it explores only as far as it must.
func shortest(with setting, bad func(state) bool) (*counterexample, error) {
	m, _ := newModel(with, maxChanges)
	for limit := 16; ; limit *= 4 {
		graph, err := m.Explore(model.MaxStates(limit))
		if err != nil {
			return nil, err
		}
		for path := range graph.Find(bad) {
			found := &counterexample{end: path.End().reading}
			for _, step := range path.Steps() {
				name, _, _ := strings.Cut(strings.TrimPrefix(step, "call "), "(")
				found.steps = append(found.steps, name)
			}
			return found, nil
		}
		if graph.Finished() {
			return nil, nil
		}
	}
}

// A study has a counterexample for each setting under which the two can disagree.
type study map[setting]*counterexample

func newStudy() (study, error) {
	s := study{}
	for _, with := range settingsFrom(0) {
		found, err := shortest(with, state.disagrees)
		if err != nil {
			return nil, err
		}
		s[with] = found
	}
	return s, nil
}

func (s study) agreeing() []setting {
	return slices.DeleteFunc(settingsFrom(0), func(with setting) bool { return s[with] != nil })
}

// causes returns smallest sets of values that allow a disagreement whatever the
// other parameters are. A setting allows one exactly if a cause covers it.
func (s study) causes() []setting {
	agreeing := s.agreeing()
	enough := func(cause setting) bool { return !slices.ContainsFunc(agreeing, cause.covers) }
	causes := slices.DeleteFunc(settingsFrom(free), func(cause setting) bool {
		for p, value := range cause {
			wider := cause
			if wider[p] = free; value != free && enough(wider) {
				return true
			}
		}
		return !enough(cause)
	})
	slices.SortStableFunc(causes, func(a, b setting) int {
		return cmp.Compare(strings.Count(a.String(), "="), strings.Count(b.String(), "="))
	})
	// Leave out, longest first, each one that adds no setting to the others'.
	settings := settingsFrom(0)
	for i, cause := range slices.Backward(causes) {
		others := slices.Concat(causes[:i], causes[i+1:])
		if !slices.ContainsFunc(settings, func(with setting) bool { return cause.covers(with) && !anyCovers(others, with) }) {
			causes = others
		}
	}
	return causes
}

// example returns the first setting that this cause covers and none of the others does.
func example(cause setting, causes []setting) setting {
	others := slices.DeleteFunc(slices.Clone(causes), func(other setting) bool { return other == cause })
	settings := settingsFrom(0)
	return settings[slices.IndexFunc(settings, func(with setting) bool { return cause.covers(with) && !anyCovers(others, with) })]
}

func anyCovers(causes []setting, with setting) bool {
	return slices.ContainsFunc(causes, func(cause setting) bool { return cause.covers(with) })
}

func (s study) write(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Of %d settings, the two always agree under %d.\n\n", len(s), len(s.agreeing()))
	fmt.Fprintln(table, "CAN DISAGREE WITH\tWARNED\tSIZE\tCOUNT\tSHORTEST COUNTEREXAMPLE")
	causes := s.causes()
	for _, cause := range causes {
		with := example(cause, causes)
		silent, err := shortest(with, func(s state) bool { return s.disagrees() && !s.Warned })
		if err != nil {
			return err
		}
		found, warned := s[with], "always"
		if silent != nil {
			warned = "not always"
		}
		fmt.Fprintf(table, "%v\t%s\t%d\t%d\t%s\n", cause, warned, found.end.Size, found.end.Count, strings.Join(found.steps, " "))
	}
	return table.Flush()
}
