// Package pattern matches Lua 5.1's patterns. Unlike gopher-lua's matcher, it
// gives up when a context ends: a short pattern can backtrack for years.
package pattern

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

const maxCaptures, maxItems = 32, 1000

type kind uint8

const (
	single    kind = iota // one byte of set, repeated as repeat says
	open                  // (
	shut                  // )
	position              // ()
	balanced              // %bxy
	frontier              // %f[set]
	reference             // %1
	atEnd                 // $
)

type item struct {
	kind    kind
	set     byteSet
	repeat  byte // 0, or one of * + - ?
	capture int
	pair    string
}

// A Pattern is a compiled pattern.
type Pattern struct {
	// Anchored says that the pattern began with ^.
	Anchored bool

	items    []item
	captures int
}

// A Span is part of a subject. For the capture "()", End is -1.
type Span struct{ Start, End int }

// Compile parses text.
func Compile(text string) (*Pattern, error) {
	p := new(Pattern)
	text, p.Anchored = strings.CutPrefix(text, "^")
	var unclosed []int
	closed := map[int]bool{}
	for text != "" {
		var it item
		var err error
		switch {
		case strings.HasPrefix(text, "()"):
			p.captures++
			it, text = item{kind: position, capture: p.captures}, text[2:]
		case text[0] == '(':
			p.captures++
			unclosed = append(unclosed, p.captures)
			it, text = item{kind: open, capture: p.captures}, text[1:]
		case text[0] == ')':
			if len(unclosed) == 0 {
				return nil, errors.New("the pattern has a ) without a (")
			}
			last := len(unclosed) - 1
			it, text, unclosed = item{kind: shut, capture: unclosed[last]}, text[1:], unclosed[:last]
			closed[it.capture] = true
		case text == "$":
			it, text = item{kind: atEnd}, ""
		case strings.HasPrefix(text, "%b"):
			if len(text) < 4 {
				return nil, errors.New("the pattern needs two characters after %b")
			}
			it, text = item{kind: balanced, pair: text[2:4]}, text[4:]
		case strings.HasPrefix(text, "%f"):
			if !strings.HasPrefix(text, "%f[") {
				return nil, errors.New("the pattern needs a [ after %f")
			}
			it.kind = frontier
			it.set, text, err = cutSet(text[2:])
		case len(text) > 1 && text[0] == '%' && '0' <= text[1] && text[1] <= '9':
			it, text = item{kind: reference, capture: int(text[1] - '0')}, text[2:]
			if !closed[it.capture] {
				return nil, fmt.Errorf("the pattern has no finished capture %%%d", it.capture)
			}
		default:
			it.set, text, err = cutSet(text)
			if text != "" && strings.IndexByte("*+-?", text[0]) >= 0 {
				it.repeat, text = text[0], text[1:]
			}
		}
		if err != nil {
			return nil, err
		}
		if p.items = append(p.items, it); len(p.items) > maxItems || p.captures > maxCaptures {
			return nil, fmt.Errorf("a pattern can have at most %d items and %d captures", maxItems, maxCaptures)
		}
	}
	if len(unclosed) > 0 {
		return nil, errors.New("the pattern has a ( without a )")
	}
	return p, nil
}

// Find returns the first match that starts at from or later, followed by its
// captures, or nil.
func (p *Pattern) Find(ctx context.Context, subject string, from int) ([]Span, error) {
	m := matcher{ctx: ctx, subject: subject, spans: make([]Span, 1+p.captures)}
	for ; from <= len(subject); from++ {
		end := m.match(p.items, from)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if end != failed {
			m.spans[0] = Span{from, end}
			return m.spans, nil
		}
		if p.Anchored {
			break
		}
	}
	return nil, nil
}

const failed = -1

type matcher struct {
	ctx     context.Context
	subject string
	spans   []Span
}

// match returns where items end if they start at the offset at.
func (m *matcher) match(items []item, at int) int {
	if m.ctx.Err() != nil {
		return failed
	}
	for i := 0; i < len(items) && at != failed; i++ {
		if items[i].repeat != 0 {
			return m.repeat(&items[i], items[i+1:], at)
		}
		at = m.step(&items[i], at)
	}
	return at
}

func (m *matcher) repeat(it *item, rest []item, at int) int {
	if it.repeat == '-' {
		for ; ; at++ {
			if end := m.match(rest, at); end != failed || !m.accepts(it, at) {
				return end
			}
		}
	}
	longest := at
	for m.accepts(it, longest) && (it.repeat != '?' || longest == at) {
		longest++
	}
	if it.repeat == '+' {
		at++
	}
	for ; longest >= at; longest-- {
		if end := m.match(rest, longest); end != failed {
			return end
		}
	}
	return failed
}

func (m *matcher) accepts(it *item, at int) bool {
	return at < len(m.subject) && it.set.has(m.subject[at])
}

// step matches an item that leaves no choice.
func (m *matcher) step(it *item, at int) int {
	span, length, ok := &m.spans[it.capture], 0, true
	switch it.kind {
	case single:
		length, ok = 1, m.accepts(it, at)
	case open:
		span.Start = at
	case shut:
		span.End = at
	case position:
		*span = Span{at, -1}
	case balanced:
		length, ok = balance(m.subject[at:], it.pair)
	case frontier:
		ok = !it.set.has(m.byteAt(at-1)) && it.set.has(m.byteAt(at))
	case reference:
		length, ok = span.End-span.Start, strings.HasPrefix(m.subject[at:], m.subject[span.Start:span.End])
	case atEnd:
		ok = at == len(m.subject)
	}
	if !ok {
		return failed
	}
	return at + length
}

func (m *matcher) byteAt(at int) byte {
	if at < 0 || at == len(m.subject) {
		return 0
	}
	return m.subject[at]
}

func balance(text, pair string) (length int, ok bool) {
	if text == "" || text[0] != pair[0] {
		return 0, false
	}
	for i, depth := 1, 1; i < len(text); i++ {
		switch text[i] {
		case pair[1]:
			if depth--; depth == 0 {
				return i + 1, true
			}
		case pair[0]:
			depth++
		}
	}
	return 0, false
}
