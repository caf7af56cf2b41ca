package weakmap

import (
	"runtime"
	"slices"
	"strconv"
	"testing"
)

func TestOnlyHeldValuesStay(t *testing.T) {
	type value struct{ name string }
	var m Map[value]
	b, a := &value{"b"}, &value{"a"}
	m.Set("b", b)
	m.Set("a", a)
	for i := range 1000 {
		if m.Set(strconv.Itoa(i), new(value)); i%100 == 99 {
			runtime.GC()
		}
	}
	all := m.Sorted(func(*value) bool { return true })
	if !slices.Equal(all, []*value{a, b}) || m.Get("a") != a || m.Get("0") != nil || len(m.values) > 500 {
		t.Errorf("it has %d values under %d keys", len(all), len(m.values))
	}
}
