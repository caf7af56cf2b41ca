package model_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

// A transition of a random model. Actions 0 and 1 are calls, 2 is an event and
// 3 is hidden.
type transition struct {
	action, value, to int
	optional          bool
}

type machine [6][]transition

func randomMachine(r *rand.Rand) (m machine) {
	for from := range m {
		for range 2 + r.IntN(4) {
			tr := transition{action: r.IntN(4), value: r.IntN(2), to: r.IntN(len(m)), optional: r.IntN(4) == 0}
			// Steps that need no call only lead down, so they run out.
			if tr.action < 2 || tr.to < from {
				m[from] = append(m[from], tr)
			}
		}
	}
	return m
}

func (m machine) from(state int, actions ...int) []transition {
	return slices.DeleteFunc(slices.Clone(m[state]), func(tr transition) bool { return !slices.Contains(actions, tr.action) })
}

// An implementation that follows its own model, with random choices and events
// that arrive late by one route or two, never fails. One that once gives a value that the model
// lacks always does, unless a race has made the run inconclusive.
func TestRandomModels(t *testing.T) {
	covered, caught := 0, 0
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		machine, m := randomMachine(r), model.New(0)
		take := func(step *model.Step, state *int, action int) int {
			options := machine.from(*state, action)
			tr := options[step.Choose(len(options))]
			if *state = tr.to; tr.optional {
				step.Optional()
			}
			return tr.value
		}
		call := model.Controllable(m, "Call", func(step *model.Step, state *int, action int) (int, error) {
			return take(step, state, action), nil
		}).Over(0, 1)
		event := model.Observable(m, "Event", func(step *model.Step, state *int) int { return take(step, state, 2) })
		model.Hidden(m, "Slip", func(step *model.Step, state *int) { take(step, state, 3) })

		sources := [][]string{{""}, {"left", "right"}}[seed%2]
		var lie, lied bool
		implement := func(_ context.Context, h *model.Harness) {
			var (
				state       int
				lastArrival [2]time.Time
			)
			call.Bind(h, func(_ context.Context, action int) (int, error) {
				options := machine.from(state, action)
				if len(options) == 0 {
					return 0, errors.New("disabled")
				}
				tr := options[r.IntN(len(options))]
				for state = tr.to; ; {
					steps := machine.from(state, 2, 3)
					if !slices.ContainsFunc(steps, func(tr transition) bool { return !tr.optional }) && (len(steps) == 0 || r.IntN(2) == 0) {
						break
					}
					step := steps[r.IntN(len(steps))]
					if state = step.to; step.action == 2 {
						source := r.IntN(len(sources))
						delay := max(time.Until(lastArrival[source]), 0) + time.Duration(1+r.IntN(8000))*time.Microsecond
						lastArrival[source] = time.Now().Add(delay)
						time.AfterFunc(delay, func() { event.EmitFrom(h, sources[source], step.value) })
					}
				}
				time.Sleep(time.Duration(r.IntN(4000)) * time.Microsecond)
				if lie && r.IntN(5) == 0 {
					lied = true
					return 2, nil
				}
				return tr.value, nil
			})
		}
		s := suiteOf(t, m)
		if err := runAll(t, s, implement); err != nil {
			t.Fatalf("seed %d, %v: %v", seed, machine, err)
		}
		covered += s.Coverage().Covered

		lie, s = true, suiteOf(t, m)
		if err := runAll(t, s, implement); err != nil {
			caught++
		} else if lied && len(s.Coverage().Inconclusive) == 0 {
			t.Fatalf("seed %d, %v: a wrong result passed", seed, machine)
		}
	}
	if covered < 600 || caught < 150 {
		t.Errorf("only %d transitions covered and %d wrong results caught", covered, caught)
	}
}
