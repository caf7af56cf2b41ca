package trace

import (
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"sync"
)

// maxDrawn is how many events a diagram holds. Browsers limit the height of a page.
const maxDrawn = 250_000

var (
	//go:embed diagram.html
	pageSource string
	//go:embed diagram.css
	style string
	//go:embed diagram.js
	script string

	page = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pageSource)) })
)

// A drawing is what the page's script is given.
type drawing struct {
	Nodes   []string     `json:"nodes"`
	Methods []string     `json:"methods"`
	Events  []drawnEvent `json:"events"`
}

// A drawnEvent refers to nodes, methods and other events by their indexes.
type drawnEvent struct {
	Kind   string `json:"kind"`
	Step   int    `json:"step"`
	Micros int64  `json:"micros"`
	Node   int    `json:"node"`
	Peer   *int   `json:"peer,omitempty"`
	Method *int   `json:"method,omitempty"`
	Sent   *int   `json:"sent,omitempty"` // a Receive's Send, which has the text
	Text   string `json:"text"`
	Fate   string `json:"fate,omitempty"`
	Marked bool   `json:"marked,omitempty"`
}

var (
	kindNames = map[Kind]string{Send: "send", Receive: "receive", Note: "note", Fault: "fault", Down: "down", Up: "up", Failure: "failure"}
	fateNames = map[Fate]string{Lost: "lost", InFlight: "flying"}
)

// Diagram returns a sequence diagram, as an HTML page that needs no other file.
func (r Run) Diagram() string {
	from, to := r.Events.drawnRange()
	omitted := r.untraced()
	if to-from < len(r.Events) {
		omitted = strings.TrimSpace(fmt.Sprintf("This page has events %d to %d of %d, and the text file has them all. %s", from+1, to, len(r.Events), omitted))
	}
	var b strings.Builder
	err := page().Execute(&b, struct {
		Title, Message, Detail, Replay, Omitted string
		Faults                                  []string
		Data                                    drawing
		Style                                   template.CSS
		Script                                  template.JS
	}{
		r.Title, printable(r.Message), printable(r.Detail), r.Replay, omitted, r.Faults,
		draw(r.Events[from:to], r.Nodes), template.CSS(style), template.JS(script),
	})
	if err != nil {
		panic(err) // only a mistake in the template can cause one
	}
	return b.String()
}

// drawnRange picks the end of a trace that is too long, or else what leads up to its focus.
func (t Trace) drawnRange() (from, to int) {
	to = len(t)
	if focus := t.focus(); len(focus) > 0 {
		const aftermath = 1000
		to = min(to, max(focus[len(focus)-1]+aftermath, maxDrawn))
	}
	return max(to-maxDrawn, 0), to
}

func draw(t Trace, nodes []string) drawing {
	var (
		lanes, methods names
		sends          = map[int]int{}
		events         = make([]drawnEvent, len(t))
	)
	// The test's own function comes first, if it does anything.
	for _, e := range t {
		if _, seen := lanes.indexes[e.Node]; !seen && !slices.Contains(nodes, e.Node) {
			lanes.index(e.Node)
		}
	}
	for _, node := range nodes {
		lanes.index(node)
	}
	for _, method := range t.methods() {
		methods.index(method)
	}
	for i, e := range t {
		d := drawnEvent{Kind: kindNames[e.Kind], Step: e.Step, Micros: e.At.Microseconds(), Node: lanes.index(e.Node), Fate: fateNames[e.Fate], Marked: e.Focus}
		if method := e.filedUnder(); method != "" {
			d.Method = new(methods.index(method))
		}
		if e.Kind == Send || e.Kind == Receive {
			d.Peer = new(lanes.index(e.Peer))
		}
		if send, drawn := sends[e.Message]; e.Kind == Receive && drawn {
			d.Sent = &send
		} else {
			d.Text = OneLine(e.Text)
		}
		if e.Kind == Send {
			sends[e.Message] = i
		}
		events[i] = d
	}
	return drawing{lanes.list, append([]string{}, methods.list...), events}
}

// filedUnder returns the entry of the page's filter of methods that hides e, if one does.
func (e Event) filedUnder() string {
	switch {
	case e.Kind == Note:
		return "(log lines)"
	case e.Method == "" && (e.Kind == Send || e.Kind == Receive):
		return "(other messages)"
	}
	return OneLine(e.Method)
}

func (t Trace) methods() (sorted []string) {
	for _, e := range t {
		method := e.filedUnder()
		if at, found := slices.BinarySearch(sorted, method); !found && method != "" {
			sorted = slices.Insert(sorted, at, method)
		}
	}
	return sorted
}

// names numbers strings in the order of their first use.
type names struct {
	list    []string
	indexes map[string]int
}

func (n *names) index(name string) int {
	i, known := n.indexes[name]
	if !known {
		if n.indexes == nil {
			n.indexes = map[string]int{}
		}
		i, n.list = len(n.list), append(n.list, name)
		n.indexes[name] = i
	}
	return i
}
