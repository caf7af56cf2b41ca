package actor

import "testing"

func TestARecentMapKeepsWhatIsUsed(t *testing.T) {
	var m recentMap[string]
	m.put(0, "used")
	for k := range uint64(5 * recentEntries) {
		if m.put(k+1, "unused"); k%(recentEntries/2) == 0 {
			m.get(0)
		}
	}
	if v, _ := m.get(0); v != "used" || len(m.young)+len(m.old) > 2*recentEntries {
		t.Errorf("got %q, among %d entries", v, len(m.young)+len(m.old))
	}
	m.delete(0)
	if v, ok := m.get(0); ok {
		t.Errorf("got %q after its deletion", v)
	}
}
