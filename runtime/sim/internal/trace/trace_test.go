package trace

import (
	"fmt"
	"strings"
	"testing"
)

func notes(count int, focus ...int) Trace {
	t := make(Trace, count)
	for i := range t {
		t[i] = Event{Kind: Note, Step: i, Node: "a", Text: fmt.Sprintf("<%d>", i)}
	}
	for _, i := range focus {
		t[i].Focus = true
	}
	return t
}

func TestAnExcerptCentresOnTheFocusOrElseShowsTheEnd(t *testing.T) {
	for _, c := range []struct {
		trace  Trace
		wanted []string
	}{
		{notes(1), []string{"<0>"}},
		{notes(1000), []string{"(970 earlier events)", "<970>", "<999>"}},
		{notes(1000, 100, 500), []string{"(93 earlier events)", "\n>  100 ", "<107>\n       (385 more events)", "\n>  500 ", "<999>"}},
	} {
		got := c.trace.Excerpt()
		for _, want := range c.wanted {
			if !strings.Contains(got, want) || strings.Count(got, "\n") > excerptEvents+5 {
				t.Errorf("no %q, or too many lines, in:\n%s", want, got)
			}
		}
	}
}

func TestADiagramThatIsTooLongKeepsWhatLeadsToTheFailure(t *testing.T) {
	long := make(Trace, maxDrawn+5000)
	if from, to := long.drawnRange(); from != 5000 || to != len(long) {
		t.Errorf("without a focus, it has %d to %d", from, to)
	}
	long[10].Focus = true
	if from, to := long.drawnRange(); from != 0 || to != maxDrawn {
		t.Errorf("with an early focus, it has %d to %d", from, to)
	}
	page := Run{Events: long, Untraced: 7}.Diagram()
	if want := "events 1 to 250000 of 255000, and the text file has them all. The first 7 steps"; !strings.Contains(page, want) {
		t.Errorf("the page does not say %q", want)
	}
}
