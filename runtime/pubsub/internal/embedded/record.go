package embedded

import (
	"encoding/binary"

	"github.com/rpcgen/rpcgen/internal/events"
)

// Events stay in the form of protocol.Run's Records from publisher to
// subscriber, so that the dispatcher can pass on many without looking at one.

func appendRecord(records []byte, p *events.Publication) []byte {
	records = binary.AppendVarint(records, int64(p.Priority))
	records = binary.LittleEndian.AppendUint64(records, uint64(p.Time))
	records = binary.AppendUvarint(records, uint64(len(p.Data)))
	return append(records, p.Data...)
}

// readRecord reads the first record into e, and returns its length, or 0 if there is none.
func readRecord(records []byte, e *events.Event) int {
	priority, n := binary.Varint(records)
	if n <= 0 || len(records) < n+8 {
		return 0
	}
	e.Priority, e.Time = int(priority), int64(binary.LittleEndian.Uint64(records[n:]))
	size, m := binary.Uvarint(records[n+8:])
	start := n + 8 + m
	if m <= 0 || size > uint64(min(len(records)-start, events.MaxEvent)) {
		return 0
	}
	end := start + int(size)
	e.Data = records[start:end:end]
	return end
}

// A run is events that one client has published in a row on one topic.
// Subscriptions share its records, which never change.
type run struct {
	origin  *source
	records []byte
	count   int
}

// A source stands for one array of records, which counts against the
// dispatcher's memory once, however many subscriptions use it.
type source struct {
	events.Origin
	size, users int
}

// newRun returns a run whose records share their memory with no other's.
func newRun(origin events.Origin, records []byte, count int) run {
	return run{&source{Origin: origin, size: len(records)}, records, count}
}

// prefix returns as many of the first events as keep within both limits.
func (r run) prefix(count, bytes int) run {
	if r.count <= count && len(r.records) <= bytes {
		return r
	}
	var e events.Event
	taken, end := 0, 0
	for taken < count {
		n := readRecord(r.records[end:], &e)
		if n == 0 || end+n > bytes {
			break
		}
		taken, end = taken+1, end+n
	}
	return run{r.origin, r.records[:end], taken}
}

// filtered returns the events that pass f.
func (r run) filtered(f events.Filter) run {
	if len(f) == 0 {
		return r
	}
	var passed run
	var e events.Event
	for rest := r.records; len(rest) > 0; {
		n := readRecord(rest, &e)
		if f.Match(e.Data) {
			passed.records, passed.count = append(passed.records, rest[:n]...), passed.count+1
		}
		rest = rest[n:]
	}
	switch passed.count {
	case r.count:
		return r
	case 0:
		return run{origin: r.origin}
	}
	return newRun(r.origin.Origin, passed.records, passed.count)
}

// entryBytes is roughly what a run or a held event takes in a backlog, beside its records and their source.
const entryBytes, sourceBytes = 64, 56

func (s *source) memory() int { return s.size + len(s.Topic) + sourceBytes }

// countRecords returns how many records there are, or 0 if any is malformed.
func countRecords(records []byte) (count int) {
	var e events.Event
	for ; len(records) > 0; count++ {
		n := readRecord(records, &e)
		if n == 0 {
			return 0
		}
		records = records[n:]
	}
	return count
}
