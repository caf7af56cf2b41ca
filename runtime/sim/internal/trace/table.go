package trace

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// How much of a trace goes in an excerpt.
const excerptEvents, excerptWidth = 30, 200

// String returns a table with a line for each event.
func (t Trace) String() string {
	var b strings.Builder
	width := t.nodeWidth()
	b.WriteString(tableHeading(width))
	for _, e := range t {
		b.WriteString(e.line(width) + "\n")
	}
	return b.String()
}

// Excerpt returns the table's lines around the events in focus, or else its last lines.
func (t Trace) Excerpt() string {
	var b strings.Builder
	width, chosen, next := t.nodeWidth(), t.excerpted(), 0
	b.WriteString(tableHeading(width))
	for i, e := range t {
		if !chosen[i] {
			continue
		}
		if next == 0 && i > 0 {
			fmt.Fprintf(&b, "       (%d earlier events)\n", i)
		} else if i > next {
			fmt.Fprintf(&b, "       (%d more events)\n", i-next)
		}
		line := e.line(width)
		if next = i + 1; len(line) > excerptWidth {
			line = strings.ToValidUTF8(line[:excerptWidth], "") + "..."
		}
		b.WriteString(line + "\n")
	}
	return b.String()
}

// excerpted picks the last event, and those nearest to the focus.
func (t Trace) excerpted() map[int]bool {
	chosen, centres := map[int]bool{len(t) - 1: true}, t.focus()
	if len(centres) == 0 {
		centres = []int{len(t) - 1}
	}
	for distance := 0; len(chosen) < min(excerptEvents, len(t)); distance++ {
		for _, centre := range centres {
			chosen[max(centre-distance, 0)], chosen[min(centre+distance, len(t)-1)] = true, true
		}
	}
	// One event takes no more room than the line that would stand for it.
	for i := range t {
		if i > 0 && chosen[i-1] && chosen[i+1] {
			chosen[i] = true
		}
	}
	return chosen
}

// focus returns the indexes of the events in focus.
func (t Trace) focus() (indexes []int) {
	for i, e := range t {
		if e.Focus {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (t Trace) nodeWidth() int {
	width := len("node")
	for _, e := range t {
		width = max(width, utf8.RuneCountInString(e.Node))
	}
	return width
}

func tableHeading(nodeWidth int) string {
	return fmt.Sprintf("%6s %11s  %-*s  event\n", "step", "time", nodeWidth, "node")
}

var fateSuffixes = map[Fate]string{Lost: " (lost)", InFlight: " (still in flight)"}

func (e Event) line(nodeWidth int) string {
	line := fmt.Sprintf("%6d %11s  %-*s  %s%s", e.Step, Clock(e.At), nodeWidth, e.Node, e.action(), fateSuffixes[e.Fate])
	if e.Focus {
		return ">" + strings.TrimPrefix(line, " ")
	}
	return line
}
