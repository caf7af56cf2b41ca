package model

import "fmt"

// Limits on one action in one state, which stop a body that chooses for ever.
const (
	maxChoices  = 1000
	maxBranches = 1 << 20
)

// A Step is one run of an action's body. The body is run once for each
// combination of its choices, each time on a fresh copy of the state.
type Step struct {
	choices  []choice
	made     int
	optional bool
}

type choice struct{ taken, of int }

// disabled is the panic that abandons a body.
type disabled struct{}

// Require is a guard: unless ok, the body stops and this step cannot happen.
//
// A test makes no call that may be disabled. A call that the implementation
// must refuse is not disabled: it returns an error.
func (s *Step) Require(ok bool) {
	if !ok {
		panic(disabled{})
	}
}

// Choose returns a number from 0 to n-1, and allows the implementation any of
// them. If n is 0, this step cannot happen.
func (s *Step) Choose(n int) int {
	s.Require(n > 0)
	if s.made == maxChoices {
		panic(fmt.Sprintf("more than %d choices in one step", maxChoices))
	}
	if s.made == len(s.choices) {
		s.choices = append(s.choices, choice{of: n})
	}
	s.made++
	return s.choices[s.made-1].taken
}

// Optional says that this observable or hidden step need never happen, like a
// duplicate or a loss. Without it, an implementation that has steps enabled
// owes one of them within [Harness.Timeout].
func (s *Step) Optional() { s.optional = true }

// advance prepares the next combination of choices, if there is one.
func (s *Step) advance() bool {
	s.made, s.optional = 0, false
	for last := len(s.choices) - 1; last >= 0; last-- {
		if s.choices[last].taken++; s.choices[last].taken < s.choices[last].of {
			s.choices = s.choices[:last+1]
			return true
		}
	}
	return false
}
