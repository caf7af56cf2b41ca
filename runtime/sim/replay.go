package sim

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
)

// A run is named on the command line in one of these ways, with "2@" in front
// for the second call of Run or Explore in its test:
//
//	17       a seed
//	17:2.5   a seed with only its second and fifth random fault; "17:" has none
//	x0.3.1   the choices of an explored run

func (p plan) name() string {
	if p.explored {
		return "an explored run"
	}
	return fmt.Sprint("seed ", p.seed)
}

func (p plan) token() string {
	numbers := func(list []int) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ".") }
	switch {
	case p.explored:
		return "x" + numbers(p.path)
	case p.selective:
		return fmt.Sprintf("%d:%s", p.seed, numbers(p.faults))
	}
	return fmt.Sprint(p.seed)
}

var tokenSyntax = regexp.MustCompile(`^(?:(\d{1,9})@)?(?:(x)|(\d{1,19})(?:(:)|$))(\d{1,9}(?:\.\d{1,9})*)?$`)

func parseToken(token string) (p plan, ordinal int, ok bool) {
	parts := tokenSyntax.FindStringSubmatch(token)
	if parts == nil {
		return p, 0, false
	}
	// The syntax leaves no room for an error, except that an absent number reads as 0.
	ordinal, _ = strconv.Atoi(parts[1])
	p.seed, _ = strconv.ParseUint(parts[3], 10, 64)
	p.explored, p.selective = parts[2] != "", parts[4] != ""
	var numbers []int
	for text := range strings.FieldsFuncSeq(parts[5], func(r rune) bool { return r == '.' }) {
		n, _ := strconv.Atoi(text)
		numbers = append(numbers, n)
	}
	if p.explored {
		p.path = numbers
	} else {
		p.faults = numbers
	}
	return p, max(ordinal, 1), true
}

func (s *session) replayCommand(p plan) string {
	pkg := "."
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasSuffix(info.Path, ".test") && !strings.HasPrefix(info.Path, "command-line-arguments") {
		pkg = strings.TrimSuffix(info.Path, ".test")
	}
	levels := strings.Split(s.t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	token := p.token()
	if s.ordinal > 1 {
		token = fmt.Sprint(s.ordinal, "@", token)
	}
	return fmt.Sprintf("%s %s -run '%s' -sim.replay=%s", testCommand(), pkg, strings.ReplaceAll(strings.Join(levels, "/"), "'", `'\''`), token)
}

// replay makes the run that the command line names, if it names one of this session's.
func (s *session) replay() bool {
	s.t.Helper()
	if *replayFlag == "" {
		return false
	}
	p, ordinal, ok := parseToken(*replayFlag)
	if !ok {
		s.t.Fatalf("sim: -sim.replay=%s names no run; give a seed, or copy the command that a failure prints", *replayFlag)
	}
	if ordinal != s.ordinal {
		return false
	}
	// Only one run is made, for the sake of debuggers and print statements.
	p.traced = true
	w := s.count(s.execute(p, nil))
	success := p.name() + " passed"
	if w.outcome.failed() != nil {
		s.explain(w)
	} else {
		success += "\n" + s.save(s.describe(w, &failure{}))
	}
	s.conclude(success)
	return true
}
