package trace

import (
	"fmt"
	"strings"
)

// A Run is all that is shown of one run.
type Run struct {
	// Title names the test and the seed. Message is empty if the run passed.
	Title, Message, Detail, Replay string
	Faults                         []string
	// Nodes is in the order of the diagram's lanes.
	Nodes  []string
	Events Trace
	// Untraced is how many steps came before the events.
	Untraced int64
}

// Heading returns what goes before the table of events in a file.
func (r Run) Heading() string {
	var b strings.Builder
	if r.Message == "" {
		fmt.Fprintf(&b, "%s passes\n", r.Title)
	} else {
		fmt.Fprintf(&b, "%s fails: %s\n", r.Title, printable(r.Message))
	}
	faults := "none at random"
	if len(r.Faults) > 0 {
		faults = strings.Join(r.Faults, "\n         ")
	}
	fmt.Fprintf(&b, "Faults:  %s\nReplay:  %s\n\n", faults, r.Replay)
	for _, paragraph := range []string{printable(r.Detail), r.untraced()} {
		if paragraph != "" {
			b.WriteString(paragraph + "\n\n")
		}
	}
	return b.String()
}

func (r Run) untraced() string {
	if r.Untraced <= 0 {
		return ""
	}
	return fmt.Sprintf("The first %d steps were not traced. The replay command traces them all.", r.Untraced)
}

// printable is OneLine for text that keeps its lines and tabs.
func printable(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = OneLine(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}
