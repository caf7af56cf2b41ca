// Package dot writes state graphs in Graphviz's DOT language.
package dot

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// A Graph is a state machine that starts at its first node. All its text is
// drawn as it stands, and may have several lines.
type Graph struct {
	Caption string
	Nodes   []Node
	Edges   []Edge
}

// A Node is one state.
type Node struct {
	Label string
	// Accepting states have a double border.
	Accepting bool
	// Bad states are red.
	Bad bool
	// Unexplored states have a dashed border.
	Unexplored bool
}

// An Edge joins two nodes, given by their indexes.
type Edge struct {
	From, To int
	Label    string
	Line     Line
	// Bad edges are red and thick: they lead to a bad state.
	Bad bool
}

// A Line is how an edge is drawn.
type Line uint8

// The lines.
const (
	Solid Line = iota
	Dashed
	Dotted
)

var lineNames = [...]string{Solid: "solid", Dashed: "dashed", Dotted: "dotted"}

// Write writes the graph to w.
func (g *Graph) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `digraph {
	graph [label=%s, fontname=Helvetica, fontsize=11];
	node [shape=box, style=rounded, fontname=Helvetica, fontsize=10];
	edge [fontname=Helvetica, fontsize=10];
`, quote(g.Caption))
	if len(g.Nodes) > 0 {
		fmt.Fprint(out, "\tstart [shape=point];\n\tstart -> 0;\n")
	}
	for i, n := range g.Nodes {
		fmt.Fprintf(out, "\t%d [label=%s%s];\n", i, quote(n.Label), n.attributes())
	}
	for _, e := range g.Edges {
		// The spaces keep a label clear of its own line and of the next.
		fmt.Fprintf(out, "\t%d -> %d [label=%s%s];\n", e.From, e.To, quote(" "+e.Label+"  "), e.attributes())
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

func (n Node) attributes() string {
	list, style := "", ""
	if n.Accepting {
		list += ", peripheries=2"
	}
	if n.Bad {
		list += ", color=red3, fillcolor=mistyrose"
		style += ",filled"
	}
	if n.Unexplored {
		style += ",dashed"
	}
	if style != "" {
		list += `, style="rounded` + style + `"`
	}
	return list
}

func (e Edge) attributes() string {
	list := ""
	if e.Line != Solid {
		list += ", style=" + lineNames[e.Line]
	}
	if e.Bad {
		list += ", color=red3, fontcolor=red3, penwidth=2"
	}
	return list
}

// pieceSize keeps each quoted string under the 16 KiB that Graphviz can scan.
const pieceSize = 4096

// quote returns a DOT string that Graphviz draws as text. Left alone, it would
// expand backslash sequences and HTML entities.
func quote(text string) string {
	var b strings.Builder
	b.WriteByte('"')
	pieceStart := 0
	for _, r := range text {
		if b.Len()-pieceStart > pieceSize {
			b.WriteString(`" + "`)
			pieceStart = b.Len()
		}
		switch {
		case r == '"', r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case r == '&':
			b.WriteString("&amp;")
		case !unicode.IsGraphic(r):
			b.WriteString(`\` + strings.Trim(strconv.QuoteRune(r), "'"))
		default:
			b.WriteRune(r)
		}
	}
	b.WriteByte('"')
	return b.String()
}
