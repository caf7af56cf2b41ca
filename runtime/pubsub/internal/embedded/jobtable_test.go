package embedded

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAJobTableAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table jobTable
		want := map[uint64]*job{}
		for _, id := range rapid.SliceOf(rapid.Uint64Range(0, 3*jobsPerPage)).Draw(t, "IDs") {
			if j := table.find(id); j != want[id] {
				t.Fatalf("found %v for %d", j, id)
			} else if j != nil && rapid.Bool().Draw(t, "remove") {
				table.remove(j)
				delete(want, id)
			} else {
				want[id] = &job{heldEvent: heldEvent{id: id}}
				table.put(want[id])
			}
		}
		if table.count != len(want) || !slices.EqualFunc(table.all(), slices.Sorted(maps.Keys(want)), func(j *job, id uint64) bool { return j == want[id] }) {
			t.Fatalf("got %v, want %v", table.all(), want)
		}
		for _, j := range table.all() {
			table.remove(j)
		}
		if len(table.pages) > 0 {
			t.Fatalf("%d pages are left", len(table.pages))
		}
	})
}
