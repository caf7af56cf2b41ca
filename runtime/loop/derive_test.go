package loop_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

func times(n int, o *loop.Observable[int]) *loop.Observable[int] {
	return loop.Derive(func(in *loop.Inputs) int { return n * o.Read(in) })
}

func TestADiamondNeverShowsTwoValuesOfItsRoot(t *testing.T) {
	const last = 5000
	root := loop.NewObservable(0)
	left, right := times(2, root), times(3, root)
	both := loop.Derive(func(in *loop.Inputs) [2]int { return [2]int{left.Read(in), right.Read(in)} })
	var watchers sync.WaitGroup
	for range 3 {
		watchers.Go(func() {
			seen := 0
			for got, err := range both.Watch(t.Context()) {
				if err != nil || 3*got[0] != 2*got[1] || got[0] < seen {
					t.Errorf("got %v, %v after %d", got, err, seen)
					return
				}
				if seen = got[0]; seen == 2*last {
					return
				}
			}
		})
	}
	for i := range last {
		root.Set(i + 1)
		expect(t, "the left side", left.Get(), 2*(i+1))
		runtime.Gosched()
	}
	watchers.Wait()
}

func TestADerivedVariableFollowsWhatItLastRead(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		formal, name, title := loop.NewObservable(false), loop.NewObservable("Ann"), loop.NewObservable[any](nil)
		runs, seen := 0, ""
		greeting := loop.Derive(func(in *loop.Inputs) string {
			if runs++; formal.Read(in) {
				return fmt.Sprint(title.Read(in))
			}
			return name.Read(in)
		})
		l.Go(func(ctx context.Context) {
			for text := range greeting.Watch(ctx) {
				seen += text + ";"
			}
		})
		for _, change := range []func(){func() { title.Set("Dr") }, func() { name.Set("Bo") }, func() { formal.Set(true) }, func() { name.Set("Cy") }} {
			synctest.Wait()
			change()
		}
		synctest.Wait()
		expect(t, "what was seen", seen+greeting.Get(), "Ann;Bo;Dr;Dr")
		expect(t, "the runs", runs, 3)
	})
}

// There are 2^100 paths from the top to the root.
func TestALadderOfDiamondsComputesEachOnce(t *testing.T) {
	root, runs := loop.NewObservable(1), 0
	top := root
	for range 100 {
		left, right := times(2, top), times(1, top)
		top = loop.Derive(func(in *loop.Inputs) int { runs++; return left.Read(in) - right.Read(in) })
	}
	top.Get()
	root.Set(7)
	expect(t, "the top", top.Get(), 7)
	expect(t, "the runs", runs, 200)
}

// A Set in the middle of a computation must not show beside a result that was taken on trust.
func TestASetDuringAComputationShowsOnlyAfterwards(t *testing.T) {
	root := loop.NewObservable(1)
	copied := times(1, times(1, root))
	copied.Get()
	both := loop.Derive(func(in *loop.Inputs) [2]int {
		first := copied.Read(in)
		if first == 1 {
			root.Set(2) // as another goroutine might
		}
		return [2]int{first, root.Read(in)}
	})
	expect(t, "the first result", both.Get(), [2]int{1, 1})
	expect(t, "the second", both.Get(), [2]int{2, 2})
}

func TestAnInputDoesNotKeepADerivedVariable(t *testing.T) {
	root := loop.NewObservable(1)
	derived := func() weak.Pointer[loop.Observable[int]] {
		o := times(2, root)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range o.Watch(ctx) {
			go cancel()
		}
		return weak.Make(o)
	}()
	runtime.GC()
	expect(t, "the derived variable", derived.Value(), nil)
	root.Set(2)
}

func TestMisuseOfADerivedVariablePanics(t *testing.T) {
	var cycle *loop.Observable[int]
	var kept *loop.Inputs
	cycle = loop.Derive(func(in *loop.Inputs) int { return times(1, cycle).Read(in) })
	loop.Derive(func(in *loop.Inputs) int { kept = in; return 0 }).Get()
	for want, misuse := range map[string]func(){
		"loop: a derived variable depends on itself":      func() { cycle.Get() },
		"loop: Set of a derived variable":                 func() { cycle.Set(1) },
		"loop: Read outside the function given to Derive": func() { cycle.Read(kept) },
	} {
		func() {
			defer func() { expect(t, "the panic", fmt.Sprint(recover()), want) }()
			misuse()
		}()
	}
}

func ExampleDerive() {
	item, count := loop.NewObservable("pear"), loop.NewObservable(1)
	label := loop.Derive(func(in *loop.Inputs) string { return fmt.Sprint(count.Read(in), " x ", item.Read(in)) })
	fmt.Println(label.Get())
	count.Set(3)
	fmt.Println(label.Get())
	// Output:
	// 1 x pear
	// 3 x pear
}
