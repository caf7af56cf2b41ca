package model_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

type none = model.None

func explore[S any](t testing.TB, m *model.Model[S], options ...model.Option) *model.Graph[S] {
	t.Helper()
	g, err := m.Explore(options...)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func suiteOf[S any](t testing.TB, m *model.Model[S], options ...model.Option) *model.Suite {
	t.Helper()
	s, err := explore(t, m, options...).Suite()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("want an error with %q, got: %v", part, err)
		}
	}
}

// command adds a call with no argument and no result.
func command[S any](m *model.Model[S], name string, body func(*model.Step, *S)) *model.Call[S, none, none] {
	return model.Controllable(m, name, func(step *model.Step, s *S, _ none) (none, error) {
		body(step, s)
		return none{}, nil
	})
}

func counter() (*model.Model[int], *model.Call[int, int, int]) {
	m := model.New(0)
	return m, model.Controllable(m, "Add", func(_ *model.Step, n *int, by int) (int, error) {
		*n += by
		return *n, nil
	}).Over(1, 3)
}

// odometer has 10 to the power of digits states.
func odometer(digits int) *model.Model[map[int]int] {
	m := model.New[map[int]int](nil)
	model.Controllable(m, "Turn", func(_ *model.Step, wheels *map[int]int, wheel int) (int, error) {
		if (*wheels)[wheel]++; (*wheels)[wheel] == 10 {
			delete(*wheels, wheel)
		}
		return (*wheels)[wheel], nil
	}).Over([]int{0, 1, 2, 3, 4, 5}[:digits]...)
	return m
}

func TestEqualStatesAreOne(t *testing.T) {
	g := explore(t, odometer(4))
	if !g.Finished() || g.States() != 10_000 || g.Transitions() != 40_000 || g.Check() != nil {
		t.Error(g)
	}
}

func TestAnUnfinishedExplorationSaysSo(t *testing.T) {
	m, _ := counter()
	m.Accepting(func(n int) bool { return n == 1000 })
	g := explore(t, m, model.MaxStates(50))
	if g.Finished() || g.States() > 50 || !strings.Contains(g.String(), "did NOT finish") {
		t.Error(g)
	}
	for path := range g.DeadEnds() {
		t.Fatalf("a state that leads to unexplored ones is called dead:\n%v", path)
	}
	wantError(t, g.Check(), "did not finish", "50 states")
	_, err := g.Suite()
	wantError(t, err, "did not finish")

	if g := explore(t, odometer(2), model.MaxStates(100)); !g.Finished() {
		t.Errorf("a model of exactly the limit: %v", g)
	}
}

func TestStatesThatGrowForEverStopAtALimitOfBytes(t *testing.T) {
	m := model.New("")
	command(m, "Append", func(_ *model.Step, s *string) { *s += strings.Repeat("x", 1000) })
	wantError(t, explore(t, m).Check(), "64 MB")
}

func TestInvariantsAreBrokenByShortestPaths(t *testing.T) {
	m, _ := counter()
	m.Within(func(n int) bool { return n <= 20 })
	m.Invariant("not seven", func(n int) bool { return n != 7 })
	m.Invariant("not negative", func(n int) bool { return n >= 0 })
	m.Invariant("positive", func(n int) bool { return n > 0 })
	g := explore(t, m)
	var got []string
	for name, path := range g.Violations() {
		got = append(append(got, name), path.Steps()...)
	}
	if want := []string{"positive", "not seven", "call Add(1) = 1", "call Add(3) = 4", "call Add(3) = 7"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	_, err := g.Suite()
	wantError(t, err, `"not seven" is broken`, "3. call Add(3) = 7")
}

func TestDeadEnds(t *testing.T) {
	m, _ := counter()
	m.Within(func(n int) bool { return n <= 6 })
	m.Accepting(func(n int) bool { return n == 3 })
	g := explore(t, m)
	var ends []int
	for path := range g.DeadEnds() {
		ends = append(ends, path.End())
	}
	if !slices.Equal(ends, []int{4, 6, 5}) {
		t.Errorf("dead ends %v", ends)
	}
	wantError(t, g.Check(), "no accepting state can be reached", "2. call Add(3) = 4")
	for _, test := range suiteOf(t, m).Tests() {
		if steps := test.Steps(); !strings.HasSuffix(steps[len(steps)-1], "= 3") {
			t.Errorf("a test does not end in the accepting state: %q", steps)
		}
	}

	m.Accepting(func(int) bool { return false })
	_, err := explore(t, m).Suite()
	wantError(t, err, "no accepting state")
}

func TestChoicesMayDependOnEarlierOnes(t *testing.T) {
	m := model.New([2]int{-1, -1})
	model.Hidden(m, "Pick", func(step *model.Step, s *[2]int) {
		step.Require(s[0] < 0)
		s[0] = step.Choose(4)
		s[1] = step.Choose(s[0])
		step.Choose(2) // which changes nothing
	})
	if g := explore(t, m); g.States() != 1+6 || g.Transitions() != 6 {
		t.Error(g)
	}
}

func TestDomainsMayDependOnTheState(t *testing.T) {
	m := model.New(3)
	model.Controllable(m, "Lower", func(_ *model.Step, n *int, to int) (none, error) {
		*n = to
		return none{}, nil
	}).OverFunc(func(n int) []int { return []int{0, 1, 2}[:n] })
	if g := explore(t, m); g.States() != 4 || g.Transitions() != 6 {
		t.Error(g)
	}
}

func TestScenarios(t *testing.T) {
	m := model.New("")
	say := model.Controllable(m, "Say", func(_ *model.Step, s *string, letter string) (none, error) {
		*s += letter
		return none{}, nil
	}).Over("x", "y")
	end := command(m, "End", func(_ *model.Step, s *string) { *s += "." })
	m.Within(func(s string) bool { return len(strings.TrimSuffix(s, ".")) <= 3 })
	a, b, c := say.With("a"), say.With("b"), say.With("c")
	for want, scenario := range map[string]model.Scenario{
		".":                       model.Sequence(),
		"":                        model.OneOf(),
		"x. y.":                   say,
		". .. x. y.":              model.AnyCall(),
		"ab. ac.":                 model.OneOf(model.Sequence(a, b), model.Sequence(a, c)),
		"abc. acb. cab.":          model.Interleave(model.Sequence(a, b), c),
		"a. aa.":                  model.Repeat(a, 1, 2),
		". b. bb.":                model.Repeat(model.Repeat(b, 0, 1), 2, 2),
		"aab. ab. b.":             model.Sequence(model.Loop(a), b),
		". ab. abc. acb. c. cab.": model.Interleave(model.Loop(model.Sequence(a, b)), model.OneOf(c, model.Sequence())),
		"xa. xb. yb.":             model.OneOf(model.Sequence(say.With("x"), a), model.Sequence(say, b)),
	} {
		var words []string
		g := explore(t, m, model.Following(model.Sequence(scenario, end)))
		for path := range g.Find(func(s string) bool { return strings.HasSuffix(s, ".") }) {
			words = append(words, path.End())
		}
		slices.Sort(words)
		if got := strings.Join(words, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMistakesInAModelAreErrors(t *testing.T) {
	_, foreign := counter()
	for want, mistake := range map[string]func(*model.Model[int], *model.Call[int, int, int]) model.Option{
		"two actions are named Add": func(m *model.Model[int], _ *model.Call[int, int, int]) model.Option {
			model.Hidden(m, "Add", func(*model.Step, *int) {})
			return model.MaxStates(9)
		},
		"Set has no arguments to try": func(m *model.Model[int], _ *model.Call[int, int, int]) model.Option {
			model.Controllable(m, "Set", func(*model.Step, *int, int) (none, error) { return none{}, errors.ErrUnsupported })
			return model.MaxStates(9)
		},
		"it holds a chan int": func(m *model.Model[int], _ *model.Call[int, int, int]) model.Option {
			model.Observable(m, "Leak", func(*model.Step, *int) chan int { return nil })
			return model.MaxStates(9)
		},
		"Divide(): panic: runtime error: integer divide by zero": func(m *model.Model[int], _ *model.Call[int, int, int]) model.Option {
			model.Hidden(m, "Divide", func(_ *model.Step, n *int) { *n /= 3 - *n })
			return model.MaxStates(9)
		},
		"Count or its domain differs between two runs": func(m *model.Model[int], _ *model.Call[int, int, int]) model.Option {
			runs := 0
			model.Hidden(m, "Count", func(_ *model.Step, n *int) { runs++; *n = runs })
			return model.MaxStates(9)
		},
		"more than 1000 choices": func(m *model.Model[int], _ *model.Call[int, int, int]) model.Option {
			model.Hidden(m, "Dither", func(step *model.Step, n *int) {
				for step.Choose(2) == 0 {
					*n++
				}
			})
			return model.MaxStates(9)
		},
		"Add of another model": func(*model.Model[int], *model.Call[int, int, int]) model.Option { return model.Following(foreign) },
		"from 2 to 1 times": func(_ *model.Model[int], add *model.Call[int, int, int]) model.Option {
			return model.Following(model.Repeat(add, 2, 1))
		},
		"at least 1": func(*model.Model[int], *model.Call[int, int, int]) model.Option { return model.MaxStates(0) },
	} {
		m, add := counter()
		_, err := m.Explore(mistake(m, add))
		wantError(t, err, want)
	}
}

func TestPanicsOutsideActionsAreErrorsToo(t *testing.T) {
	broken := func(int) bool { panic("out of order") }
	for name, add := range map[string]func(*model.Model[int], *model.Call[int, int, int]){
		"Invariant": func(m *model.Model[int], _ *model.Call[int, int, int]) { m.Invariant("sound", broken) },
		"Accepting": func(m *model.Model[int], _ *model.Call[int, int, int]) { m.Accepting(broken) },
		"Within":    func(m *model.Model[int], _ *model.Call[int, int, int]) { m.Within(broken) },
		"OverFunc": func(_ *model.Model[int], call *model.Call[int, int, int]) {
			call.OverFunc(func(int) []int { panic("out of order") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			m, call := counter()
			add(m, call)
			_, err := m.Explore(model.MaxStates(9))
			wantError(t, err, "panic: out of order", "explore_test.go")
		})
	}
}

func TestGraphsAndTestsAreTheSameEachTime(t *testing.T) {
	describe := func() string {
		var text strings.Builder
		if err := explore(t, odometer(3)).WriteDOT(&text); err != nil {
			t.Fatal(err)
		}
		for _, test := range suiteOf(t, odometer(3)).Tests() {
			text.WriteString(strings.Join(test.Steps(), "\n"))
		}
		return text.String()
	}
	if first := describe(); describe() != first {
		t.Error("two explorations differ")
	}
}

func BenchmarkExplore100k(b *testing.B) {
	for b.Loop() {
		explore(b, odometer(5))
	}
}

func BenchmarkGenerate100k(b *testing.B) {
	g := explore(b, odometer(5))
	for b.Loop() {
		if _, err := g.Suite(); err != nil {
			b.Fatal(err)
		}
	}
}
