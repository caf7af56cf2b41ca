package mux

import (
	"reflect"
	"testing"

	"github.com/rpcgen/rpcgen/internal/frame"
)

func TestCreditIsPaidInEighthsAndAtANewBudget(t *testing.T) {
	c := Credit{Budget: 32 << 10} // a window of 8 KiB
	if a, b := c.Return(2, 1000), c.Return(2, 24); a != 0 || b != 1024 {
		t.Errorf("it paid %d and then %d", a, b)
	}
	c.Return(3, 7)
	if frames := c.Revise(20 << 10); frames != nil {
		t.Errorf("a small change is announced with %v", frames)
	}
	want := []frame.Frame{{Kind: frame.Budget, Size: 16 << 10}, {Kind: frame.Credit, Window: 3, Size: 7}}
	if frames := c.Revise(16 << 10); !reflect.DeepEqual(frames, want) {
		t.Errorf("half the budget is announced with %v", frames)
	}
	if frames := c.Revise(32 << 10); len(frames) != 1 {
		t.Errorf("credit is paid twice: %v", frames)
	}
}
