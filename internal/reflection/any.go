package reflection

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// A Go any is plain JSON if it holds what package json decodes to. Anything
// else is an object whose one key names the type, as {"@int": 5}.

func anyTag(member *schema.Field) string { return "@" + strings.TrimSuffix(member.Name, "_value") }

// anyMember returns the field of m with the given tag, or nil.
func anyMember(m *schema.Message, tag string) *schema.Field {
	if i := slices.IndexFunc(m.Fields, func(f *schema.Field) bool { return anyTag(f) == tag }); i >= 0 {
		return m.Fields[i]
	}
	return nil
}

func (e *encoder) any(m *schema.Message, v value) error {
	tag := "@bool"
	switch {
	case v.isNull():
		return nil
	case v.isObject() && len(v.items) == 2 && anyMember(m, v.items[0].text()) != nil:
		tag, v = v.items[0].text(), v.items[1]
	case v.isObject():
		tag = "@map"
	case v.isArray():
		tag = "@list"
	case v.isString():
		tag = "@string"
	case v.isNumber():
		if tag = "@float64"; losesDigits(v.text()) {
			return at(v, fmt.Errorf(`a number in an any is a float64, which cannot hold %v: write {"@int64": %[1]v} or {"@number": "%[1]v"}`, v))
		}
	}
	member := anyMember(m, tag)
	if member == nil {
		return fmt.Errorf("the description of an any lacks %s", tag)
	}
	return at(v, e.occurrence(slotOf(member), v))
}

// losesDigits reports whether number is a whole one that a float64 would round.
func losesDigits(number string) bool {
	if number = wholeNumber(number); strings.ContainsAny(number, ".eE") {
		return false
	}
	f, _ := strconv.ParseFloat(number, 64)
	return strconv.FormatFloat(f, 'f', -1, 64) != number && strconv.FormatFloat(f, 'f', 0, 64) != number
}

// any reports false, and writes nothing, unless fields holds one known member or none.
func (d *decoder) any(m *schema.Message, fields map[int32][]record) bool {
	if len(fields) == 0 {
		d.put("null")
		return true
	}
	i := slices.IndexFunc(m.Fields, func(f *schema.Field) bool { return fields[f.Number] != nil })
	if i < 0 || len(fields) > 1 {
		return false
	}
	member := m.Fields[i]
	r := last(fields[member.Number])
	if d.isPlain(m, anyTag(member), r) {
		d.occurrence(slotOf(member), r)
		return true
	}
	d.put("{")
	d.key(anyTag(member))
	d.occurrence(slotOf(member), r)
	d.put("}")
	return true
}

// isPlain reports whether a member of m would be read back as itself without its tag.
func (d *decoder) isPlain(m *schema.Message, tag string, r record) bool {
	switch tag {
	case "@bool":
		return true
	case "@string":
		return utf8.Valid(r.Data)
	case "@float64":
		f := math.Float64frombits(r.Bits)
		return !math.IsNaN(f) && !math.IsInf(f, 0)
	case "@list":
		return len(r.Data) > 0
	case "@map":
		entries := d.split(r.Data)[1]
		for _, entry := range entries {
			key := last(d.split(entry.Data)[1]).Data
			if !utf8.Valid(key) || slices.Contains(tags, string(key)) || len(entries) == 1 && anyMember(m, string(key)) != nil {
				return false
			}
		}
		return len(r.Data) > 0
	}
	return false
}
