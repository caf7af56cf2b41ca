package loop_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A parked fiber resumes the next one itself, and Go repeats a Goexit in the resumer.
func TestGoexitSparesTheFiberThatParkedJustBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := loop.New()
		defer l.Close()
		const fibers, rounds = 6, 10
		turns := 0
		l.Go(func(context.Context) {
			for i := range fibers {
				l.Go(func(context.Context) {
					for round := range rounds {
						loop.Yield()
						if turns++; i%2 == 1 && round == i {
							runtime.Goexit()
						}
					}
				})
			}
		})
		synctest.Wait()
		if want := 3*rounds + 2 + 4 + 6; turns != want {
			t.Errorf("the fibers had %d turns, want %d", turns, want)
		}
	})
}
