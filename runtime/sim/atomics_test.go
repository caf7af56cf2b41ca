package sim_test

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestAGoroutineThatSpinsLetsOneThatGaveWayFinish(t *testing.T) {
	needOverlay(t)
	for _, underLock := range []bool{false, true} {
		sim.Run(t, func(w *sim.World) {
			var taken atomic.Bool
			twoCalls(w, func(name string) {
				if underLock && name == "a" {
					var mu sync.Mutex
					mu.Lock()
					defer mu.Unlock()
				}
				for range 3 {
					for !taken.CompareAndSwap(false, true) {
					}
					taken.Store(false)
				}
			})
		}, sim.Seeds(100))
	}
}

func TestAGoroutineThatCountsSeldomGivesWay(t *testing.T) {
	needOverlay(t)
	const seeds, count = 10, 100_000
	report := sim.Run(t, func(w *sim.World) {
		var n atomic.Int64
		twoCalls(w, func(string) {
			for range count {
				n.Add(1)
			}
		})
	}, sim.Seeds(seeds), sim.Recheck(0), sim.OneProcess())
	if report.Steps > seeds*count/20 {
		t.Errorf("the runs took %d steps", report.Steps)
	}
}

func TestAGoroutineLeavesALoopOverASyncMapAtNoCost(t *testing.T) {
	needOverlay(t)
	sim.Run(t, func(w *sim.World) {
		var m sync.Map
		for i := range 1000 {
			m.Store(i, true)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range 1000 {
			m.Range(func(key, _ any) bool { m.Delete(key); return false })
		}
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
			w.Errorf("the loops allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
		}
	}, sim.Seeds(1))
}

// Package encoding/json has such a cache.
func TestACacheOfTypesIsNoSourceOfOrder(t *testing.T) {
	needOverlay(t)
	var orders []string
	for range 2 {
		sim.Run(t, func(w *sim.World) {
			w.Client("a", func(context.Context, *rpc.Node) error {
				plain, shared, order := map[reflect.Type]int{}, new(sync.Map), ""
				for i := range 20 {
					key := reflect.ArrayOf(i, reflect.TypeFor[int]())
					plain[key] = i
					shared.Store(key, i)
				}
				if key := reflect.TypeFor[[7]int](); len(orders) == 0 {
					packageCache.Store(key, true)
				}
				for _, i := range plain {
					order += fmt.Sprint(i, " ")
				}
				for _, i := range shared.Range {
					order += fmt.Sprint(i, " ")
				}
				orders = append(orders, order)
				return nil
			})
		}, sim.Seeds(1), sim.Recheck(0), sim.OneProcess())
	}
	if orders[0] != orders[len(orders)-1] {
		t.Errorf("the orders differ: %q", orders)
	}
}

var packageCache sync.Map
