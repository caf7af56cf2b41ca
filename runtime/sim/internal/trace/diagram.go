package trace

import (
	"encoding/xml"
	"fmt"
	"strings"
	"unicode/utf8"
)

// The diagram's measures, in pixels unless they say otherwise.
const (
	maxRows     = 500
	maxLabel    = 90 // characters; the whole text is in the tooltip
	rowHeight   = 22
	charWidth   = 7.3
	columnWidth = 260
	gutter      = 170
	header      = 84

	ink, faint, blue, amber, red = "#1f2328", "#8c959f", "#0b5cad", "#9a6700", "#cf222e"
)

// A diagram draws lines below labels, so that every label can be read.
type diagram struct {
	lines, labels strings.Builder
	columns       map[string]int
	nodes         []string
	width         int
}

// Diagram returns the end of the trace as a sequence diagram in SVG.
func (t Trace) Diagram(title string) string {
	if omitted := len(t) - maxRows; omitted > 0 {
		t, title = t[omitted:], fmt.Sprintf("%s (after %d earlier events)", title, omitted)
	}
	d := &diagram{columns: map[string]int{}}
	rows, arrivals, last := make([]int, len(t)), map[int]int{}, header
	for i, e := range t {
		d.column(e.Node)
		// A message that arrives before anything else happens is a level arrow.
		if e.Kind != Receive || i == 0 || t[i-1].Message != e.Message {
			last += rowHeight
		}
		if rows[i] = last; e.Kind == Receive {
			arrivals[e.Message] = last
		}
	}
	bottom := last + rowHeight
	d.label(8, 22, ink, title)
	downSince := map[string]int{}
	for i, e := range t {
		x, y := d.column(e.Node), rows[i]
		if i == 0 || y != rows[i-1] {
			fmt.Fprintf(&d.labels, `<text x="8" y="%d" fill="%s">%s</text>`+"\n", y+4, faint, Clock(e.At))
		}
		switch e.Kind {
		case Send:
			d.message(e, y, arrivals[e.Message])
		case Note:
			d.mark(x, y, faint, e.Text)
		case Failure:
			d.mark(x, y, red, "FAIL: "+e.Text)
		case Fault, Down, Up:
			d.mark(x, y, amber, e.Text)
			if since, down := downSince[e.Node]; e.Kind == Down && !down {
				downSince[e.Node] = y
			} else if e.Kind == Up {
				d.outage(x, max(since, header), y)
				delete(downSince, e.Node)
			}
		}
	}

	var lifelines strings.Builder
	for _, node := range d.nodes {
		x := d.columns[node]
		if since, down := downSince[node]; down {
			d.outage(x, since, bottom)
		}
		fmt.Fprintf(&lifelines, `<path d="M%d %dV%d" stroke="#d0d7de" stroke-width="2"/>`+"\n", x, header-20, bottom)
		fmt.Fprintf(&lifelines, `<text x="%d" y="%d" text-anchor="middle" font-size="14" font-weight="bold">%s</text>`+"\n", x, header-28, escape(node))
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="12">
<defs><marker id="head" viewBox="0 0 10 10" refX="10" refY="5" markerWidth="8" markerHeight="8" orient="auto"><path d="M0 0L10 5L0 10z" fill="%s"/></marker></defs>
<rect width="100%%" height="100%%" fill="white"/>
%s%s%s</svg>
`, d.width+20, bottom+rowHeight, blue, &lifelines, &d.lines, &d.labels)
}

func (d *diagram) column(node string) int {
	if _, known := d.columns[node]; !known {
		d.columns[node] = gutter + columnWidth*len(d.nodes)
		d.nodes = append(d.nodes, node)
		d.width = max(d.width, d.columns[node]+columnWidth/2)
	}
	return d.columns[node]
}

// message draws an arrow or, for one that never arrived, a stump.
func (d *diagram) message(e Event, y, arrival int) {
	from, to := d.column(e.Node), d.column(e.Peer)
	switch {
	case arrival == 0:
		end := from + 60
		if to < from {
			end = from - 60
		}
		fmt.Fprintf(&d.lines, `<path d="M%d %dH%dm-4 -4l8 8m0 -8l-8 8" stroke="%s" fill="none"/>`+"\n", from, y, end, red)
		e.Text += " (does not reach " + e.Peer + ")"
	case from == to:
		fmt.Fprintf(&d.lines, `<path d="M%d %dh-24V%dh24" stroke="%s" fill="none" marker-end="url(#head)"/>`+"\n", from, y, max(arrival, y+8), blue)
	default:
		fmt.Fprintf(&d.lines, `<path d="M%d %dL%d %d" stroke="%s" marker-end="url(#head)"/>`+"\n", from, y, to, arrival, blue)
	}
	x := from + 8
	if to < from {
		x = max(from-8-textWidth(shorten(e.Text)), gutter-70)
	}
	d.label(x, y-5, ink, e.Text)
}

func (d *diagram) mark(x, y int, colour, text string) {
	fmt.Fprintf(&d.lines, `<circle cx="%d" cy="%d" r="4" fill="%s"/>`+"\n", x, y, colour)
	if colour == faint {
		colour = "#57606a"
	}
	d.label(x+10, y+2, colour, text)
}

func (d *diagram) outage(x, from, to int) {
	fmt.Fprintf(&d.lines, `<path d="M%d %dV%d" stroke="%s" stroke-width="8" opacity="0.35"/>`+"\n", x, from, to, amber)
}

func (d *diagram) label(x, y int, colour, text string) {
	short := shorten(text)
	width := textWidth(short)
	d.width = max(d.width, x+width)
	fmt.Fprintf(&d.labels, `<g><title>%s</title><rect x="%d" y="%d" width="%d" height="13" fill="white" opacity="0.8"/><text x="%d" y="%d" fill="%s">%s</text></g>`+"\n",
		escape(OneLine(text)), x, y-10, width, x, y, colour, escape(short))
}

func shorten(text string) string {
	runes := []rune(OneLine(text))
	if len(runes) > maxLabel {
		return string(runes[:maxLabel-3]) + "..."
	}
	return string(runes)
}

func textWidth(text string) int { return int(float64(utf8.RuneCountInString(text)) * charWidth) }

func escape(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text)) // a Builder cannot fail
	return b.String()
}
