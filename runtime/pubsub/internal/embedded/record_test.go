package embedded

import (
	"testing"

	"github.com/rpcgen/rpcgen/internal/events"
)

func FuzzRecords(f *testing.F) {
	one := appendRecord(nil, &events.Publication{Priority: -300, Time: 1, Data: []byte("value")})
	f.Add(append(one, one...), 1)
	f.Add(one[:len(one)-1], 1)
	f.Fuzz(func(t *testing.T, records []byte, limit int) {
		r := run{records: records, count: countRecords(records)}
		if r.count == 0 {
			return
		}
		head := r.prefix(limit, len(records))
		if head.count != max(0, min(limit, r.count)) || countRecords(head.records) != head.count || countRecords(records[len(head.records):]) != r.count-head.count {
			t.Errorf("the first %d of %d records are %d", limit, r.count, head.count)
		}
	})
}
