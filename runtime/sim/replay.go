package sim

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/rerun"
)

// A run is named on the command line in one of these ways, with "2@" in front
// for the second call of Run or Explore in its test:
//
//	17               a seed
//	17:2w40.5w3s1    a seed with only its second and fifth random fault; "17:" has none
//	23:17/2w40       seed 23, with the second fault of seed 17
//	x0.3.1           the choices of an explored run
//
// The letters after a fault's number give the other fields of its cue. One of freezeSuffixes may come last.

func (p plan) name() string {
	if p.explored {
		return "an explored run"
	}
	return fmt.Sprint("seed ", p.seed)
}

// faultSeed returns the seed that the random faults come from.
func (p plan) faultSeed() uint64 {
	if p.borrowed {
		return p.faultsOf
	}
	return p.seed
}

func (p plan) token() string {
	list := func(items any) string { return strings.ReplaceAll(strings.Trim(fmt.Sprint(items), "[]"), " ", ".") }
	switch {
	case p.explored:
		return "x" + list(p.path)
	case p.borrowed:
		return fmt.Sprintf("%d:%d/%s", p.seed, p.faultsOf, list(p.cues))
	case p.selective:
		return fmt.Sprintf("%d:%s", p.seed, list(p.cues))
	}
	return fmt.Sprint(p.seed)
}

func (c cue) String() string {
	text := strconv.Itoa(c.number)
	for i, n := range []int{c.wait, c.steps, c.lasts, c.victim} {
		if n > 0 {
			text += fmt.Sprintf("%c%d", "wslv"[i], n)
		}
	}
	if c.narrow {
		text += "n"
	}
	return text
}

var (
	tokenSyntax = regexp.MustCompile(`^(?:(\d{1,9})@)?(?:(x)(\d{1,9}(?:\.\d{1,9})*)?|(\d{1,19})(?:(:)(?:(\d{1,19})/)?(\w+(?:\.\w+)*)?)?)$`)
	cueSyntax   = regexp.MustCompile(`^([1-9]\d{0,8})(?:w(\d{1,12}))?(?:s(\d{1,9}))?(?:l(\d{1,9}))?(?:v(\d{1,9}))?(n)?$`)
)

func parseToken(token string) (p plan, ordinal int, ok bool) {
	parts := tokenSyntax.FindStringSubmatch(token)
	if parts == nil {
		return p, 0, false
	}
	// The syntax leaves no room for an error, except that an absent number reads as 0.
	number := func(text string) int { n, _ := strconv.Atoi(text); return n }
	isDot := func(r rune) bool { return r == '.' }
	p.explored, p.selective, p.borrowed = parts[2] != "", parts[5] != "", parts[6] != ""
	p.seed, _ = strconv.ParseUint(parts[4], 10, 64)
	p.faultsOf, _ = strconv.ParseUint(parts[6], 10, 64)
	for text := range strings.FieldsFuncSeq(parts[3], isDot) {
		p.path = append(p.path, number(text))
	}
	for text := range strings.FieldsFuncSeq(parts[7], isDot) {
		fields := cueSyntax.FindStringSubmatch(text)
		if fields == nil {
			return p, 0, false
		}
		p.cues = append(p.cues, cue{number(fields[1]), number(fields[2]), number(fields[3]), number(fields[4]), number(fields[5]), fields[6] != ""})
	}
	return p, max(number(parts[1]), 1), true
}

func (s *session) replayCommand(p plan) string {
	pkg := "."
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasSuffix(info.Path, ".test") && !strings.HasPrefix(info.Path, "command-line-arguments") {
		pkg = strings.TrimSuffix(info.Path, ".test")
	}
	token := p.token() + freezeSuffixes[s.freeze]
	if s.ordinal > 1 {
		token = fmt.Sprint(s.ordinal, "@", token)
	}
	return fmt.Sprintf("%s %s -run '%s' -sim.replay=%s", rerun.Command(), pkg, rerun.Pattern(s.t.Name()), token)
}

// replay makes the run that the command line names, if it names one of this session's.
func (s *session) replay() bool {
	s.t.Helper()
	if *replayFlag == "" {
		return false
	}
	token, frozen := cutFreeze(*replayFlag)
	p, ordinal, ok := parseToken(token)
	if !ok {
		s.t.Fatalf("sim: -sim.replay=%s names no run; give a seed, or copy the command that a failure prints", *replayFlag)
	}
	if ordinal != s.ordinal {
		return false
	}
	// Only one run is made, for the sake of debuggers and print statements.
	p.traced, s.freeze = true, frozen
	success := p.name() + " passed"
	s.freezingIfStuck(func() {
		s.t.Helper()
		if w := s.count(s.execute(p, nil)); w.outcome.failed() != nil {
			s.explain(w)
		} else {
			success += "\n" + s.save(s.describe(w, &failure{}))
		}
	})
	s.conclude(success)
	return true
}
