// Package trace presents what happened in a simulated run: as text, as a
// sequence diagram, and as the difference between two runs.
package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A Kind says what an Event is.
type Kind uint8

// The kinds. A Step marks a choice of the scheduler. It and a Dial are there only to be compared.
const (
	Step Kind = iota
	Dial
	Send
	Receive
	Note
	Fault
	Down // a fault that stops its node
	Up   // the end of one
	Failure
)

// A Fate says what had become of a message when the run ended.
type Fate uint8

// The fates. A message that a partition holds up is in flight for as long as its connection lasts.
const (
	Arrived Fate = iota
	InFlight
	Lost
)

// An Event is one line of a trace.
type Event struct {
	Kind Kind
	Step int
	At   time.Duration
	Node string
	Text string
	// Peer and Message tie a Send to its Receive.
	Peer    string
	Message int
	Method  string // empty unless the message belongs to a call
	Fate    Fate   // of a Send
	// Focus marks the events that a failure is about.
	Focus bool
}

// A Trace is a run's events, in order.
type Trace []Event

// Shown returns the events that a reader wants, with the fate of each message
// that has not arrived.
func (t Trace) Shown(lost map[int]bool) Trace {
	shown := slices.DeleteFunc(slices.Clone(t), func(e Event) bool { return e.Kind == Step || e.Kind == Dial })
	arrived := map[int]bool{}
	for i, e := range slices.Backward(shown) {
		switch {
		case e.Kind == Receive:
			arrived[e.Message] = true
		case e.Kind != Send || arrived[e.Message]:
		case lost[e.Message]:
			shown[i].Fate = Lost
		default:
			shown[i].Fate = InFlight
		}
	}
	return shown
}

func (e Event) action() string {
	text := OneLine(e.Text)
	switch e.Kind {
	case Send:
		return "-> " + e.Peer + "  " + text
	case Receive:
		return "<- " + e.Peer + "  " + text
	case Fault, Down, Up:
		return "** " + text
	case Failure:
		return "FAIL: " + text
	}
	return text
}

// Clock writes a time in seconds, to the microsecond.
func Clock(at time.Duration) string {
	return fmt.Sprintf("%d.%06ds", at/time.Second, at%time.Second/time.Microsecond)
}

// OneLine escapes whatever in text would break a line or command a terminal.
func OneLine(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// A Divergence is where two runs part.
type Divergence struct {
	Step          int
	First, Second string
	// Reordered means that the node did the same things in another order.
	Reordered bool
}

// Compare returns the first difference between two traces, or nil.
func Compare(a, b Trace) *Divergence {
	at := 0
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	if at == max(len(a), len(b)) {
		return nil
	}
	restA, restB := a[at:].restOfStep(), b[at:].restOfStep()
	d := &Divergence{First: a.describe(at), Second: b.describe(at), Reordered: len(restA) > 1 && slices.Equal(restA, restB)}
	d.Reordered = d.Reordered || a[at:].beginsWithLaterPartOf(b[at:]) && b[at:].beginsWithLaterPartOf(a[at:])
	if at < len(a) {
		d.Step = a[at].Step
	} else {
		d.Step = b[at].Step
	}
	return d
}

func (t Trace) describe(at int) string {
	if at == len(t) {
		return "the run ends"
	}
	return Clock(t[at].At) + "  " + t[at].Node + "  " + t[at].action()
}

// beginsWithLaterPartOf reports whether t begins with an action that other has only further on.
func (t Trace) beginsWithLaterPartOf(other Trace) bool {
	if len(t) == 0 || len(other) == 0 || t[0].Kind == Step {
		return false
	}
	gist := t[0].gist()
	return slices.IndexFunc(other, func(e Event) bool { return e.Node == t[0].Node && e.gist() == gist }) > 0
}

// gist leaves out the numbers of calls, which depend on their order.
func (e Event) gist() string {
	words := slices.DeleteFunc(strings.Fields(e.action()), func(word string) bool { return word[0] == '#' })
	return e.Node + " " + strings.Join(words, " ")
}

// restOfStep returns the gists of the events up to the next step, sorted.
func (t Trace) restOfStep() (lines []string) {
	for _, e := range t {
		if e.Kind == Step {
			break
		}
		lines = append(lines, e.gist())
	}
	slices.Sort(lines)
	return lines
}
