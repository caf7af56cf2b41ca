package schema

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// Compatible returns nil if the two sides of a call read each other's messages
// rightly, and otherwise an error that names the first field they disagree on.
// Each argument comes from [Method], and may be any bytes.
func Compatible(caller, callee []byte) error {
	a, err := decodeMethod(caller)
	if err != nil {
		return fmt.Errorf("caller: %w", err)
	}
	b, err := decodeMethod(callee)
	if err != nil {
		return fmt.Errorf("callee: %w", err)
	}
	if a.Shape() != b.Shape() {
		return fmt.Errorf("the method is %s for the caller and %s for the callee", a.Shape(), b.Shape())
	}
	var c Comparison
	c.Add("", a.Message(), b.Message())
	// A hostile schema could pair every message with every other, which takes quadratic
	// time. Real schemas pair about one to one, and stay far below this budget.
	budget := 1<<16 + len(caller) + len(callee)
	for pair := range c.Pairs() {
		if len(pair.Conflicts) > 0 {
			return errors.New(pair.Describe(pair.Conflicts[0], "for the caller", "for the callee"))
		}
		if budget -= 1 + len(pair.A.Fields) + len(pair.B.Fields); budget < 0 {
			return errors.New("the schemas are too unlike to compare")
		}
	}
	return nil
}

// A Comparison walks two schemas side by side. The zero value is ready to use.
type Comparison struct {
	seen  map[[2]*Message]bool
	queue []*Pair
}

// A Pair is two messages that one side writes and the other reads.
type Pair struct {
	A, B         *Message
	Conflicts    []Conflict
	OnlyA, OnlyB []*Field // fields that the other side skips

	parent *Pair
	step   string
}

// A Conflict is two fields that share a name or number but would be misread.
type Conflict struct{ A, B *Field }

// Add queues two messages that are found at the named place, which may be "". It ignores nil ones.
func (c *Comparison) Add(place string, a, b *Message) { c.add(nil, place, a, b) }

func (c *Comparison) add(parent *Pair, step string, a, b *Message) {
	key := [2]*Message{a, b}
	if a == nil || b == nil || c.seen[key] {
		return
	}
	if c.seen == nil {
		c.seen = map[[2]*Message]bool{}
	}
	c.seen[key] = true
	c.queue = append(c.queue, &Pair{A: a, B: b, parent: parent, step: step})
}

// Pairs yields the queued pairs and those that their fields lead to, once each, nearest first.
func (c *Comparison) Pairs() iter.Seq[*Pair] {
	return func(yield func(*Pair) bool) {
		for len(c.queue) > 0 {
			pair := c.queue[0]
			c.queue = c.queue[1:]
			c.compare(pair)
			if !yield(pair) {
				return
			}
		}
	}
}

func (c *Comparison) compare(p *Pair) {
	fromProto := p.A.Kind == Proto || p.B.Kind == Proto || p.A.Kind == Enum || p.B.Kind == Enum
	renamable := fromProto || p.A.Kind == Params && p.B.Kind == Params
	numbersOfA, numbersOfB := byNumber(p.A), byNumber(p.B)
	byName := make(map[string]*Field, len(p.B.Fields))
	for _, b := range p.B.Fields {
		byName[b.Name] = b
	}
	matched := make(map[*Field]bool, len(p.B.Fields))
	for _, a := range p.A.Fields {
		b := byName[a.Name]
		if b == nil || fromProto && a.Number != b.Number && (retired(numbersOfB[a.Number]) || retired(numbersOfA[b.Number])) {
			b = numbersOfB[a.Number]
		}
		if b == nil {
			p.OnlyA = append(p.OnlyA, a)
			continue
		}
		matched[b] = true
		if a.Number != b.Number || !renamable && Fold(a.Name) != Fold(b.Name) || !sameType(a, b, fromProto) {
			p.Conflicts = append(p.Conflicts, Conflict{a, b})
			continue
		}
		c.add(p, b.Name, a.Message, b.Message)
		c.add(p, b.Name, a.Enum, b.Enum)
	}
	for _, b := range p.B.Fields {
		if !matched[b] {
			p.OnlyB = append(p.OnlyB, b)
		}
	}
}

func byNumber(m *Message) map[int32]*Field {
	fields := make(map[int32]*Field, len(m.Fields))
	for _, f := range m.Fields {
		fields[f.Number] = f
	}
	return fields
}

var retiredName = regexp.MustCompile(`(?i)(^|_)(deprecated|legacy|obsolete|old)(_|$)`)

// retired reports whether f, which may be nil, has given up its name to a
// successor, as is the custom in .proto files.
func retired(f *Field) bool { return f != nil && retiredName.MatchString(clip(f.Name)) }

func sameType(a, b *Field, fromProto bool) bool {
	if !fromProto {
		return a.Label == b.Label && a.Type == b.Type && a.Shape() == b.Shape()
	}
	opaque := func(x, y *Field) bool {
		return x.Type == Nested && y.Type == Bytes && (y.Detail == "" || strings.Contains(y.Detail, ProtoDetail))
	}
	return (a.Label == Single) == (b.Label == Single) && (a.Type == b.Type || opaque(a, b) || opaque(b, a))
}

// Fold returns name without case or underscores, which do not tell locked fields apart.
func Fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// Place returns the way to the pair, such as "request.item".
func (p *Pair) Place() string {
	const maxSteps = 16
	var steps []string
	for ; p != nil; p = p.parent {
		if p.step != "" {
			steps = append(steps, p.step)
		}
	}
	slices.Reverse(steps)
	if len(steps) > maxSteps {
		steps = slices.Replace(steps, maxSteps/2, len(steps)-maxSteps/2, "(...)")
	}
	for i, step := range steps {
		steps[i] = clip(step)
	}
	return strings.Join(steps, ".")
}

// Path returns the way to the pair's field f, such as "request.item.name".
func (p *Pair) Path(f *Field) string { return strings.Trim(p.Place()+"."+clip(f.Name), ".") }

// Describe puts a conflict in words, with a phrase for each side.
func (p *Pair) Describe(c Conflict, sideA, sideB string) string {
	field := "field " + p.Path(c.B)
	switch a, b := clip(c.A.Shape()), clip(c.B.Shape()); {
	case a != b:
		return fmt.Sprintf("%s is %s %s and %s %s", field, a, sideA, b, sideB)
	case c.A.Number != c.B.Number:
		return fmt.Sprintf("%s has number %d %s and %d %s", field, c.A.Number, sideA, c.B.Number, sideB)
	case c.A.Name != c.B.Name:
		return fmt.Sprintf("%s has number %d %s, which is %s %s", field, c.B.Number, sideB, clip(c.A.Name), sideA)
	}
	return fmt.Sprintf("%s is encoded as %s %s and as %s %s", field, c.A.Type, sideA, c.B.Type, sideB)
}

// clip makes a peer's text short and printable.
func clip(text string) string {
	quoted := fmt.Sprintf("%+.120q", text)
	return quoted[1 : len(quoted)-1]
}
