package rpchttp

import (
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/stacks"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A crowd is fibers, or parallel handlers, that differ only in age. It has the oldest's.
type crowd struct {
	loop.Fiber
	Abandoned bool
	Count     int
}

func fiberCrowds(l *loop.Loop) []crowd {
	var each []crowd
	for _, f := range l.Fibers() {
		each = append(each, crowd{Fiber: f})
	}
	// The one that has the turn may be what holds up the rest.
	troubledFirst(each, func(c crowd) bool { return c.WaitsFor == "" })
	return gather(each)
}

func handlerCrowds(parallel []observe.CallState) []crowd {
	if len(parallel) == 0 {
		return nil
	}
	var each []crowd
	dump := stacks.All()
	for _, call := range parallel {
		if stack, running := dump[call.Goroutine]; running {
			f := loop.Fiber{Method: call.Method, Age: call.Age}
			f.Name, f.Stack = stacks.Describe(stack, call.Method)
			each = append(each, crowd{Fiber: f, Abandoned: call.Abandoned != nil})
		}
	}
	return gather(each)
}

// gather merges those that are alike into the first of them.
func gather(each []crowd) (all []crowd) {
	places := map[crowd]int{}
	for _, one := range each {
		ageless := one
		ageless.Age = 0
		at, known := places[ageless]
		if !known {
			at, all = len(all), append(all, one)
			places[ageless] = at
		}
		all[at].Count++
		all[at].Age = max(all[at].Age, one.Age)
	}
	return all
}
