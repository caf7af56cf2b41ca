package wire

import (
	"fmt"
	"slices"
	"strings"
)

// Whether an any can be sent depends on its value, so the error must say where that value is.
// An encoder therefore tracks its path, but only through fields that can lead to an any.

// A step leads to a struct's field, or to an element by its key or index.
type step struct {
	kind  stepKind
	text  string
	index int64
}

type stepKind uint8

const (
	toField stepKind = iota
	toKey
	toIndex
)

// Push notes that the named field is being encoded, until [Encoder.Pop].
func (e *Encoder) Push(field string) { e.path = append(e.path, step{kind: toField, text: field}) }

// PushKey is [Encoder.Push] for a map's value.
func PushKey[K ~string](e *Encoder, key K) {
	e.path = append(e.path, step{kind: toKey, text: string(key)})
}

// PushIndex is [Encoder.Push] for an element.
func PushIndex[I integer](e *Encoder, i I) {
	e.path = append(e.path, step{kind: toIndex, index: int64(i)})
}

// Pop takes the last step off the path.
func (e *Encoder) Pop() { e.path = e.path[:len(e.path)-1] }

func (e *Encoder) failAtPath(err error) {
	path := e.path
	if len(path) > maxPath {
		path = slices.Concat(path[:maxPath/2], []step{{text: "(...)"}}, path[len(path)-maxPath/2:])
	}
	var text strings.Builder
	for _, s := range path {
		switch s.kind {
		case toField:
			text.WriteString("." + s.text)
		case toKey:
			fmt.Fprintf(&text, "[%.80q]", s.text)
		case toIndex:
			fmt.Fprintf(&text, "[%d]", s.index)
		}
	}
	e.Fail(fmt.Errorf("field %s: %w", strings.TrimPrefix(text.String(), "."), err))
}
