package rig

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Workload is a message size, the same both ways, a number of calls in flight, and
// for broadcasts, the number of servers.
type Workload struct {
	Bytes, InFlight, Members int
	// Pattern is one of the suite's, and Local runs it in one process.
	Pattern string
	Local   bool
}

const (
	// counterSize is the part of a request that differs from one call to the next.
	counterSize = 8
	localPrefix = "local-"
)

func (s Suite) describeWorkloads() string {
	if s.Patterns == nil {
		return "`BYTESxCALLS` in flight, with @SERVERS for broadcasts"
	}
	return fmt.Sprintf("`PATTERN:BYTESxMESSAGES` in flight, with a pattern from %v, after %s for one process", s.Patterns, localPrefix)
}

func (s Suite) parseWorkload(text string) (Workload, error) {
	var w Workload
	figures, known := text, true
	if s.Patterns != nil {
		w.Pattern, figures, _ = strings.Cut(text, ":")
		w.Pattern, w.Local = strings.CutPrefix(w.Pattern, localPrefix)
		known = slices.Contains(s.Patterns, w.Pattern)
	}
	each, servers, many := strings.Cut(figures, "@")
	size, calls, _ := strings.Cut(each, "x")
	var sizeErr, callsErr error
	w.Members, _ = strconv.Atoi(servers)
	w.Bytes, sizeErr = strconv.Atoi(size)
	w.InFlight, callsErr = strconv.Atoi(calls)
	if !known || sizeErr != nil || callsErr != nil || w.Bytes < counterSize || w.InFlight < 1 || many && w.Members < 1 {
		return Workload{}, fmt.Errorf("workload %q is not %s; it needs at least %d bytes and 1 in flight", text, s.describeWorkloads(), counterSize)
	}
	return w, nil
}

func (w Workload) String() string {
	text := strings.TrimSuffix(fmt.Sprintf("%dx%d@%d", w.Bytes, w.InFlight, w.Members), "@0")
	if w.Pattern != "" {
		text = w.Pattern + ":" + text
	}
	if w.Local {
		text = localPrefix + text
	}
	return text
}

func (w Workload) servers() int {
	if w.Local {
		return 0
	}
	return max(w.Members, 1)
}
