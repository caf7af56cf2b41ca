package rpcvet

import (
	"regexp"
	"slices"
	"strings"
)

// A once runs a function for its first caller, and blocks the others until that has
// returned. So the walk counts it as a lock that the function holds.

var (
	// onceMakers return a function that is a once.
	onceMakers = names("", "sync.{OnceFunc,OnceValue,OnceValues}")
	// singleFlight matches golang.org/x/sync/singleflight, and its many copies.
	singleFlight = regexp.MustCompile(`(?i:singleflight)[^/]*\.(Do|DoEx)$`)
)

func isOnce(function string) bool {
	return function == "sync.Once.Do" || strings.Contains(function, ".Do") && singleFlight.MatchString(function)
}

// oncePrefix tells a once from a mutex among the held locks.
const oncePrefix = "once "

func isMutex(lock string) bool { return !strings.HasPrefix(lock, oncePrefix) }

// inside returns the state of the function that the named once runs.
func (s state) inside(once string) state {
	if lock := oncePrefix + label(once); s.onLoop && !slices.Contains(s.held, lock) {
		s.held = append(slices.Clip(s.held), lock)
	}
	return s
}

// asOnce returns the functions as maker wraps them.
func (p *program) asOnce(maker string, functions []*origin) (wrapped []*origin) {
	for _, f := range functions {
		t := *f
		t.once, t.serial = maker, 0
		wrapped = merge(wrapped, p.one(t))
	}
	return wrapped
}

// onceParams returns the parameters that a library's function gives to a once, bare or in a closure.
func onceParams(f *function) (params []int) {
	seen := map[valueID]bool{}
	var collect func([]valueID)
	collect = func(ids []valueID) {
		for _, id := range ids {
			if seen[id] {
				continue
			}
			seen[id] = true
			if v := f.Values[id]; v.Kind == paramValue {
				params = append(params, v.Index)
			} else {
				collect(v.From)
			}
		}
	}
	for _, s := range f.Steps {
		if s.Kind == callStep && len(s.Args) > 0 && isOnce(f.Values[s.Target].Name) {
			collect(s.Args[len(s.Args)-1:])
		}
	}
	return params
}
