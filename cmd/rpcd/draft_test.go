package main

import (
	"strings"
	"testing"
)

func TestADraftEndsAtTheSameLineWhateverItsSize(t *testing.T) {
	for _, rest := range []string{
		"{\n[1] = f(\n'end'),\n}\n",
		"function()\nif a then\nelseif b then\nend\nwhile c do end\nrepeat\nuntil d\nend\n",
		"f([==[\n]] ) {\n]==], --[[\n)\n]] 'a\\\n)'\n)\n",
		"[[\n{\n]] ..\n'x'\n",
		")\n",
	} {
		for _, padding := range []int{0, shortDraft} {
			var d draft
			text := "x = " + strings.Repeat(" ", padding) + rest
			for line := range strings.Lines(text) {
				if d.WriteString(line); d.unfinished() != (d.Len() < len(text)) {
					t.Errorf("%q, after %d spaces: wrong at %q", rest, padding, line)
				}
			}
		}
	}
}
