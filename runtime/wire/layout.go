package wire

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
)

// A Layout is the fields that a struct had when its codec was generated. It stands guard over
// a struct of another module, which an importer can upgrade without being able to generate again.
type Layout struct {
	// Fields has a word for each: its name, then "=" and its rpc tag if it has one, with "_" for
	// a space. The word of an embedded struct ends in ".", and comes before those of its own fields.
	Fields string

	changes atomic.Pointer[[]changedField]
}

// A changedField is one that the codec would drop, or send against its tag.
type changedField struct {
	index []int
	name  string
	how   string
}

// CheckLayout fails if *p has a value in a field that is new or has another tag.
// A Layout serves one type, whose fields it looks at once.
func CheckLayout[T any](e *Encoder, l *Layout, p *T) {
	if changes := l.changes.Load(); changes == nil || len(*changes) > 0 {
		checkLayout(e, l, p)
	}
}

// checkLayout looks at a copy, so that no caller's value has to move to the heap.
//
//go:noinline
func checkLayout[T any](e *Encoder, l *Layout, p *T) {
	v := new(T)
	*v = *p
	l.check(e, reflect.ValueOf(v).Elem())
}

func (l *Layout) check(e *Encoder, v reflect.Value) {
	changes := l.changes.Load()
	if changes == nil {
		changes = new(changedFields(v.Type(), strings.Fields(l.Fields), "", nil))
		l.changes.Store(changes)
	}
	for _, c := range *changes {
		if !isZero(v.FieldByIndex(c.index)) {
			e.Fail(fmt.Errorf("%s.%s is set, and %s since these stubs were generated; run go generate in their package, "+
				"or use the version of %s that they were made for", v.Type(), c.name, c.how, v.Type()))
		}
	}
}

func changedFields(t reflect.Type, known []string, prefix string, index []int) (changes []changedField) {
	for f := range t.Fields() {
		name, tag, index := prefix+f.Name, f.Tag.Get("rpc"), slices.Concat(index, f.Index)
		word := name
		if tag != "" {
			word += "=" + strings.Join(strings.Fields(tag), "_")
		}
		wasThere := slices.ContainsFunc(known, func(w string) bool { return w == name || w == name+"." || strings.HasPrefix(w, name+"=") })
		switch {
		case slices.Contains(known, word+".") && f.Type.Kind() == reflect.Struct:
			changes = append(changes, changedFields(f.Type, known, name+".", index)...)
		case slices.Contains(known, word), f.Name == "_":
		case wasThere:
			changes = append(changes, changedField{index, name, "its rpc tag has changed"})
		case tag != "-":
			changes = append(changes, changedField{index, name, "that field has been added"})
		}
	}
	return changes
}
