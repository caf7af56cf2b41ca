package rig

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Workload is a message size, the same both ways, a number of calls in flight, the
// number of connections that they share, and of servers. Zero stands for one of those.
type Workload struct {
	Bytes, InFlight, Connections, Members int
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
		return "`BYTESxCALLS` in flight, then onCONNECTIONS or @SERVERS for more than one"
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
	each, connections, spread := strings.Cut(each, "on")
	w.Connections, _ = strconv.Atoi(connections)
	size, calls, _ := strings.Cut(each, "x")
	var sizeErr, callsErr error
	w.Members, _ = strconv.Atoi(servers)
	w.Bytes, sizeErr = strconv.Atoi(size)
	w.InFlight, callsErr = strconv.Atoi(calls)
	if !known || sizeErr != nil || callsErr != nil || w.Bytes < counterSize || w.InFlight < 1 || many && w.Members < 1 ||
		spread && (w.Connections < 1 || w.Connections > w.InFlight) {
		return Workload{}, fmt.Errorf("workload %q is not %s; it needs at least %d bytes and 1 in flight on each connection", text, s.describeWorkloads(), counterSize)
	}
	return w, nil
}

func (w Workload) String() string {
	text := fmt.Sprintf("%dx%d", w.Bytes, w.InFlight)
	if w.Connections > 0 {
		text += fmt.Sprint("on", w.Connections)
	}
	if w.Members > 0 {
		text += fmt.Sprint("@", w.Members)
	}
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
