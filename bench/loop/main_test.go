package main

import "testing"

func TestEachPipePassesEveryItem(t *testing.T) {
	for _, p := range pipes {
		if sum := p.run(100); sum != 4950 {
			t.Errorf("%s: the sum is %d", p.name, sum)
		}
	}
}

func TestAParkedFiberHoldsAStack(t *testing.T) {
	if each := parkedBytes(2000); each < 1024 {
		t.Errorf("%.0f bytes each: the fibers were not parked", each)
	}
}
