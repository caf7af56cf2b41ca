package wire

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
)

// A Layout is the fields that a struct had when its codec was generated. It detects changes in
// a struct of another module, which an importer can upgrade without being able to generate again.
type Layout struct {
	// Fields has a word for each: its name, then "=" and its rpc tag if it has one, with "_" for
	// a space. The word of an embedded struct ends in ".", and comes before those of its own fields.
	Fields string

	last atomic.Pointer[comparison]
}

// A comparison is the result for one type. It names the type, because anonymous structs
// that were identical share a Layout, and an upgrade may have changed only one of them.
type comparison struct {
	of      reflect.Type
	changes []changedField
}

// A changedField is one that the codec would drop, or send against its tag.
type changedField struct {
	index []int
	name  string
	how   string
}

// CheckLayout fails if *p has a value in a field that is new or has another tag.
func CheckLayout[T any](e *Encoder, l *Layout, p *T) {
	c := l.last.Load()
	if t := reflect.TypeFor[T](); c == nil || c.of != t {
		c = &comparison{t, changedFields(t, strings.Fields(l.Fields), "", nil)}
		l.last.Store(c)
	}
	if len(c.changes) > 0 {
		checkCopy(e, c, p)
	}
}

// checkCopy looks at a copy, so that no caller's value has to move to the heap.
//
//go:noinline
func checkCopy[T any](e *Encoder, c *comparison, p *T) {
	v := new(T)
	*v = *p
	checkChanges(e, c.changes, reflect.ValueOf(v).Elem())
}

func checkChanges(e *Encoder, changes []changedField, v reflect.Value) {
	for _, c := range changes {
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
