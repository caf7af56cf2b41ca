package wire_test

import (
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

func TestACurrentLayoutCostsNoAllocation(t *testing.T) {
	type point struct{ X, Y int }
	layout := &wire.Layout{Fields: "X Y"}
	if allocations := testing.AllocsPerRun(10, func() {
		wire.CheckLayout(wire.NewEncoder(nil, wire.Options{}), layout, &point{1, 2})
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// The race detector is the judge.
func TestACurrentLayoutReadsNoField(t *testing.T) {
	var v struct {
		Name string
		Hits int `rpc:"-"`
	}
	var counting sync.WaitGroup
	counting.Go(func() { v.Hits++ })
	wire.CheckLayout(wire.NewEncoder(nil, wire.Options{}), &wire.Layout{Fields: "Name Hits=-"}, &v)
	counting.Wait()
}
