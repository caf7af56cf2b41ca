package engine

// An arena makes a burst of small calls cheap: their records and requests are
// cut from shared blocks, which the garbage collector frees. They cannot be
// pooled, because a handler may keep its context for ever.
type arena struct {
	records []Inbound
	bytes   []byte
}

const (
	arenaRecords = 16
	arenaBytes   = 2 << 10
	// maxArenaRequest is the largest request that is cut from a block.
	maxArenaRequest = 256
)

func (a *arena) record() *Inbound {
	if len(a.records) == 0 {
		a.records = make([]Inbound, arenaRecords)
	}
	in := &a.records[0]
	a.records = a.records[1:]
	return in
}

func (a *arena) copy(request []byte) []byte {
	if cap(a.bytes)-len(a.bytes) < len(request) {
		a.bytes = make([]byte, 0, arenaBytes)
	}
	start := len(a.bytes)
	a.bytes = append(a.bytes, request...)
	return a.bytes[start:]
}
