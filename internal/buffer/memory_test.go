package buffer

import "testing"

func TestAPeerGetsHalfOfWhatTheOthersLeave(t *testing.T) {
	memory := Memory{Limit: 8 << 20}
	greedy, other := memory.Share(), memory.Share()
	greedy.Charge(4 << 20)
	if greedy.Afford(1, "receiver") == nil || other.Afford(4<<20, "receiver") != nil || other.Afford(4<<20+1, "receiver") == nil {
		t.Error("the shares are not a half and the rest")
	}
	greedy.Charge(-4 << 20)
	if memory.Used() != 0 {
		t.Errorf("%d bytes are still counted", memory.Used())
	}
}

func TestBudgetsShrinkAsOthersHoldMore(t *testing.T) {
	memory := Memory{Limit: 8 << 20}
	share, others := memory.Share(), [4]Share{memory.Share(), memory.Share(), memory.Share(), memory.Share()}
	for i, want := range []int{1 << 20, 3 << 20 / 4, 2 << 20 / 6, 1 << 20 / 8, MinBudget} {
		if got := share.Budget(); got != want {
			t.Errorf("beside %d others, the budget is %d, want %d", i, got, want)
		}
		others[i%len(others)].Charge(1 << 20)
	}
}
