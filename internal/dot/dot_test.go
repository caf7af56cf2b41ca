package dot

import (
	"strings"
	"testing"
)

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		`a"]; x -> y ["`: `"a\"]; x -> y [\""`,
		`\N ends in \`:   `"\\N ends in \\"`,
		"two\nlines":     `"two\nlines"`,
		"&lt;<b>":        `"&amp;lt;<b>"`,
		"\x00\r\xffé":    `"\\x00\\r` + "\ufffd" + `é"`,
	} {
		if got := quote(text); got != want {
			t.Errorf("quote(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestLongTextIsSplitBetweenEscapes(t *testing.T) {
	total := 0
	for piece := range strings.SplitSeq(strings.Trim(quote(strings.Repeat(`\`, 20000)), `"`), `" + "`) {
		if len(piece) > 16000 || len(piece)%2 != 0 {
			t.Errorf("a piece has %d backslashes", len(piece))
		}
		total += len(piece)
	}
	if total != 40000 {
		t.Errorf("%d backslashes, want 40000", total)
	}
}

func TestMarks(t *testing.T) {
	g := Graph{
		Nodes: []Node{{Label: "a", Accepting: true}, {Label: "b", Bad: true, Unexplored: true}},
		Edges: []Edge{{From: 0, To: 1, Label: "go", Line: Dotted, Bad: true}},
	}
	var out strings.Builder
	if err := g.Write(&out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"start -> 0;",
		`0 [label="a", peripheries=2];`,
		`1 [label="b", color=red3, fillcolor=mistyrose, style="rounded,filled,dashed"];`,
		`0 -> 1 [label=" go  ", style=dotted, color=red3, fontcolor=red3, penwidth=2];`,
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %s in\n%s", want, &out)
		}
	}
}
