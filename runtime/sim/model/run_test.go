package model_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
)

// runAll runs each test in virtual time, and returns the first failure.
func runAll(t *testing.T, s *model.Suite, implement func(context.Context, *model.Harness)) (failure error) {
	t.Helper()
	for _, test := range s.Tests() {
		synctest.Test(t, func(t *testing.T) {
			var h model.Harness
			implement(t.Context(), &h)
			failure = test.Run(t.Context(), &h)
		})
		if failure != nil {
			break
		}
	}
	return failure
}

func mustPass(t *testing.T, s *model.Suite, implement func(context.Context, *model.Harness)) model.Coverage {
	t.Helper()
	if err := runAll(t, s, implement); err != nil {
		t.Fatal(err)
	}
	return s.Coverage()
}

func doing(f func()) func(context.Context, none) (none, error) {
	return func(context.Context, none) (none, error) {
		f()
		return none{}, nil
	}
}

func TestAFewTestsCoverEveryTransition(t *testing.T) {
	m := model.New([2]int{})
	turn := model.Controllable(m, "Turn", func(_ *model.Step, wheels *[2]int, i int) (int, error) {
		wheels[i] = (wheels[i] + 1) % 10
		return wheels[i], nil
	}).Over(0, 1)
	s := suiteOf(t, m)
	if c := s.Coverage(); c.Covered != 0 || len(c.Missed) != 200 {
		t.Errorf("before any run: %v", c)
	}
	c := mustPass(t, s, func(_ context.Context, h *model.Harness) {
		var turns [2]int
		turn.Bind(h, func(_ context.Context, i int) (int, error) {
			turns[i]++
			return turns[i] % 10, nil
		})
	})
	if c.Covered != 200 || c.Transitions != 200 || len(s.Tests()) > 10 {
		t.Errorf("%d tests %v", len(s.Tests()), c)
	}
}

func TestARunSteersRoundChoicesThatTheImplementationNeverMakes(t *testing.T) {
	m := model.New(0)
	open := model.Controllable(m, "Open", func(step *model.Step, handle *int, _ none) (int, error) {
		step.Require(*handle == 0)
		*handle = 1 + step.Choose(3)
		return *handle, nil
	})
	shut := model.Controllable(m, "Close", func(_ *model.Step, handle *int, _ int) (none, error) {
		*handle = 0
		return none{}, nil
	}).OverFunc(func(handle int) []int { return slices.DeleteFunc([]int{handle}, func(h int) bool { return h == 0 }) })
	m.Accepting(func(handle int) bool { return handle == 0 })
	isOpen := false
	c := mustPass(t, suiteOf(t, m), func(_ context.Context, h *model.Harness) {
		open.Bind(h, func(context.Context, none) (int, error) { isOpen = true; return 3, nil })
		shut.Bind(h, func(_ context.Context, handle int) (none, error) { isOpen = handle != 3; return none{}, nil })
	})
	if isOpen || c.Covered != 2 || len(c.Missed) != 4 || c.Missed[0] != "call Open() = 1, from 0 to 1" {
		t.Errorf("left open: %v; %v", isOpen, c)
	}
}

func TestHiddenChoicesMustStayConsistent(t *testing.T) {
	m := model.New(0)
	toss := command(m, "Toss", func(step *model.Step, side *int) { *side = 1 + step.Choose(2) })
	look := model.Controllable(m, "Look", func(_ *model.Step, side *int, _ none) (int, error) { return *side, nil })
	showing := func(sides ...int) func(context.Context, *model.Harness) {
		return func(_ context.Context, h *model.Harness) {
			looks := -1
			toss.Bind(h, doing(func() {}))
			look.Bind(h, func(context.Context, none) (int, error) { looks++; return sides[looks], nil })
		}
	}
	twice := model.Following(model.Sequence(toss, look, look))
	if c := mustPass(t, suiteOf(t, m, twice), showing(2, 2)); c.Covered != 3 || c.Possible != 0 {
		t.Errorf("a later result settles which toss it was: %v", c)
	}
	if c := mustPass(t, suiteOf(t, m, model.Following(toss)), showing()); c.Covered != 0 || c.Possible != 2 {
		t.Errorf("nothing settles which toss it was: %v", c)
	}
	wantError(t, runAll(t, suiteOf(t, m, twice), showing(2, 1)), "step 3: wrong outcome of Look", "allows:\n    call Look() = 2\n")
	wantError(t, runAll(t, suiteOf(t, m, twice), showing(3)), "call Look() = 1\n    call Look() = 2\nin state:\n    1\n    2\n")
}

// An alarm rings once after it is set.
type alarm struct {
	*model.Model[bool]
	set  *model.Call[bool, none, none]
	ring *model.Event[none]
}

func newAlarm() alarm {
	m := model.New(false)
	return alarm{
		m,
		command(m, "Set", func(step *model.Step, armed *bool) { step.Require(!*armed); *armed = true }),
		model.Observable(m, "Ring", func(step *model.Step, armed *bool) none { step.Require(*armed); *armed = false; return none{} }),
	}
}

func (a alarm) ringing(delays ...time.Duration) func(context.Context, *model.Harness) {
	return func(_ context.Context, h *model.Harness) {
		a.set.Bind(h, doing(func() {
			for _, delay := range delays {
				time.AfterFunc(delay, func() { a.ring.Emit(h, none{}) })
			}
		}))
	}
}

func TestMissingAndUnexpectedEvents(t *testing.T) {
	a := newAlarm()
	if c := mustPass(t, suiteOf(t, a.Model), a.ringing(4*time.Second)); c.Covered != 2 {
		t.Error(c)
	}
	wantError(t, runAll(t, suiteOf(t, a.Model), a.ringing(6*time.Second)),
		"step 2: an event is missing after 5s", "allows:\n    event Ring()\nin state:\n    true\n")
	wantError(t, runAll(t, suiteOf(t, a.Model), a.ringing(time.Second, time.Second+40*time.Millisecond)),
		"step 3: unexpected event Ring", "allows:\n    no event\n")
	wantError(t, runAll(t, suiteOf(t, a.Model), func(ctx context.Context, h *model.Harness) {
		a.ringing()(ctx, h)
		a.ring.Emit(h, none{}) // before the call that would allow it
	}), "step 1: unexpected event Ring")
}

func TestOptionalEventsNeitherCountAsMissingNorHideOneThatIs(t *testing.T) {
	a := newAlarm()
	tick := model.Observable(a.Model, "Tick", func(step *model.Step, _ *bool) none { step.Optional(); return none{} })
	ticking := func(delays ...time.Duration) func(context.Context, *model.Harness) {
		return func(ctx context.Context, h *model.Harness) {
			a.ringing(delays...)(ctx, h)
			go func() {
				for ctx.Err() == nil {
					select {
					case <-time.After(7 * time.Millisecond):
						tick.Emit(h, none{})
					case <-ctx.Done():
					}
				}
			}()
		}
	}
	if c := mustPass(t, suiteOf(t, a.Model), a.ringing(time.Second)); c.Covered != 2 {
		t.Errorf("without ticks: %v", c)
	}
	if c := mustPass(t, suiteOf(t, a.Model), ticking(time.Second)); c.Covered != 3 || c.Possible != 1 {
		t.Errorf("with ticks: %v", c)
	}
	err := runAll(t, suiteOf(t, a.Model), ticking())
	wantError(t, err, "an event is missing")
	if lines := strings.Count(err.Error(), "\n"); lines > 30 {
		t.Errorf("the message has %d lines", lines)
	}
}

func TestAResultMayRevealAnEventThatIsStillOnItsWay(t *testing.T) {
	a := newAlarm()
	armed := model.Controllable(a.Model, "Armed", func(_ *model.Step, armed *bool, _ none) (bool, error) { return *armed, nil })
	implement := func(delays ...time.Duration) func(context.Context, *model.Harness) {
		return func(ctx context.Context, h *model.Harness) {
			a.ringing(delays...)(ctx, h)
			armed.Bind(h, func(context.Context, none) (bool, error) { return false, nil })
		}
	}
	scenario := model.Following(model.Sequence(a.set, armed))
	if c := mustPass(t, suiteOf(t, a.Model, scenario), implement(time.Second)); c.Covered != 3 {
		t.Error(c)
	}
	wantError(t, runAll(t, suiteOf(t, a.Model, scenario), implement()), "step 2: wrong outcome of Armed")
}

func TestACallThatAnEventDisablesOnItsWayIsInconclusive(t *testing.T) {
	a := newAlarm()
	stop := command(a.Model, "Stop", func(step *model.Step, armed *bool) { step.Require(*armed); *armed = false })
	c := mustPass(t, suiteOf(t, a.Model, model.Following(model.Sequence(a.set, stop))), func(ctx context.Context, h *model.Harness) {
		a.ringing(time.Millisecond)(ctx, h)
		stop.Bind(h, doing(func() {}))
	})
	if c.Covered != 0 || len(c.Inconclusive) != 1 || !strings.Contains(c.Inconclusive[0], "event Ring() may have overtaken call Stop()") {
		t.Error(c)
	}
}

func TestACallWaitsForTheHiddenStepThatEnablesIt(t *testing.T) {
	m := model.New(false)
	model.Hidden(m, "WarmUp", func(step *model.Step, warm *bool) { step.Require(!*warm); *warm = true })
	use := command(m, "Use", func(step *model.Step, warm *bool) { step.Require(*warm) })
	c := mustPass(t, suiteOf(t, m), func(_ context.Context, h *model.Harness) {
		start := time.Now()
		use.Bind(h, doing(func() {
			if time.Since(start) < time.Second {
				t.Error("used while cold")
			}
		}))
	})
	if c.Covered != 2 {
		t.Error(c)
	}
}

func TestErrorsMatchByIdentityTextOrCode(t *testing.T) {
	errGone := errors.New("gone")
	for _, c := range []struct {
		allowed, returned error
		match             bool
	}{
		{errGone, fmt.Errorf("reading: %w", errGone), true},
		{errGone, errors.Join(errors.ErrUnsupported, errors.New("gone")), true},
		{errGone, errors.New("gone away"), false},
		{errGone, nil, false},
		{nil, errGone, false},
		{model.Code(rpc.NotFound), rpc.Errorf(rpc.NotFound, "no key"), true},
		{model.Code(rpc.NotFound), rpc.Errorf(rpc.Internal, "no key"), false},
	} {
		m := model.New(0)
		get := model.Controllable(m, "Get", func(*model.Step, *int, none) (int, error) { return 0, c.allowed })
		err := runAll(t, suiteOf(t, m), func(_ context.Context, h *model.Harness) {
			get.Bind(h, func(context.Context, none) (int, error) { return 0, c.returned })
		})
		if (err == nil) != c.match {
			t.Errorf("the model allows %v and the call returned %v: %v", c.allowed, c.returned, err)
		}
	}
}

func TestMisuseOfAHarnessIsAnError(t *testing.T) {
	a := newAlarm()
	test := suiteOf(t, a.Model).Tests()[0]
	synctest.Test(t, func(t *testing.T) {
		var h model.Harness
		wantError(t, test.Run(t.Context(), &h), "Set is not bound")
		a.ringing()(t.Context(), &h)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := test.Run(ctx, &h); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("after its context ended: %v", err)
		}
		wantError(t, test.Run(t.Context(), &h), "has been used")
	})
}

// Ann's delivery comes before she leaves, and Bob's after. Hers is slow.
func TestEventsOfDifferentSourcesMayOvertakeEachOther(t *testing.T) {
	type dispatcher struct {
		Left bool
		Owed []string
	}
	m := model.New(dispatcher{})
	publish := command(m, "Publish", func(_ *model.Step, d *dispatcher) {
		d.Owed = append(d.Owed, map[bool]string{false: "ann", true: "bob"}[d.Left])
	})
	leave := command(m, "Leave", func(_ *model.Step, d *dispatcher) { d.Left, d.Owed = true, nil })
	deliver := model.Observable(m, "Deliver", func(step *model.Step, d *dispatcher) string {
		step.Require(len(d.Owed) > 0)
		to := d.Owed[0]
		d.Owed = d.Owed[1:]
		return to
	})
	through := func(source func(to string) string) error {
		s := suiteOf(t, m, model.Following(model.Sequence(publish, leave, publish)))
		return runAll(t, s, func(_ context.Context, h *model.Harness) {
			to, delay := "ann", 30*time.Millisecond
			leave.Bind(h, doing(func() { to, delay = "bob", time.Millisecond }))
			publish.Bind(h, doing(func() {
				to := to
				time.AfterFunc(delay, func() { deliver.EmitFrom(h, source(to), to) })
			}))
		})
	}
	if err := through(func(to string) string { return to }); err != nil {
		t.Error(err)
	}
	wantError(t, through(func(string) string { return "one stream" }), "unexpected event Deliver")
}
