package actor

// recentEntries is how many entries a recentMap keeps for certain.
const recentEntries = 1 << 14

// A recentMap is a map of bounded size, for entries that may never be deleted. It keeps
// at least the recentEntries that were used last, and at most twice as many.
type recentMap[V any] struct{ young, old map[uint64]V }

func (m *recentMap[V]) get(k uint64) (V, bool) {
	v, ok := m.young[k]
	if !ok {
		if v, ok = m.old[k]; ok {
			m.put(k, v)
		}
	}
	return v, ok
}

func (m *recentMap[V]) put(k uint64, v V) {
	if m.delete(k); m.young == nil || len(m.young) >= recentEntries {
		m.old, m.young = m.young, map[uint64]V{}
	}
	m.young[k] = v
}

func (m *recentMap[V]) delete(k uint64) {
	delete(m.young, k)
	delete(m.old, k)
}
