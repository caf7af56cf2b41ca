package rpchttp

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/status"
)

// keptExamples is how many different errors a row of failures remembers.
const keptExamples = 3

// failures counts failed calls by kind. Peers can add neither kinds nor long texts.
type failures struct {
	mu     sync.Mutex
	byKind map[failureKind]*failureRow
	total  uint64
}

type failureKind struct {
	callKind
	Refused bool
	Code    status.Code
}

type failureRow struct {
	failureKind
	Count int64
	// Examples are the latest, newest first.
	Examples []example
	latest   uint64 // failures.total then
}

type example struct {
	Requested, Text, Peer string
	At                    time.Time
}

func (f *failures) add(c *observe.Call, err error) {
	code, text := readError(err)
	kind := failureKind{kindOf(c), wasRefused(c, err), code}
	e := example{Text: clip(text), Peer: clip(c.Peer.Addr), At: time.Now()}
	if c.Method == nil {
		e.Requested = clip(fmt.Sprintf("%.100s/%.100s", c.Requested.Service, c.Requested.Method))
	}
	if kind.Code > status.Unauthenticated {
		kind.Code = status.Unknown // a peer can send any number
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	row := f.byKind[kind]
	if row == nil {
		if f.byKind == nil {
			f.byKind = map[failureKind]*failureRow{}
		}
		row = &failureRow{failureKind: kind}
		f.byKind[kind] = row
	}
	f.total++
	row.Count, row.latest = row.Count+1, f.total
	others := slices.DeleteFunc(row.Examples, func(old example) bool { return old.Requested == e.Requested && old.Text == e.Text })
	row.Examples = slices.Insert(others[:min(len(others), keptExamples-1)], 0, e)
}

// readError runs methods of a user's type.
func readError(err error) (code status.Code, text string) {
	defer func() {
		if recover() != nil {
			code, text = status.Unknown, "the handler's error panicked when it was read"
		}
	}()
	return status.CodeOf(err), err.Error()
}

// rows has the kind with the latest failure first.
func (f *failures) rows() (all []failureRow) {
	f.mu.Lock()
	for _, row := range f.byKind {
		copied := *row
		copied.Examples = slices.Clone(row.Examples)
		all = append(all, copied)
	}
	f.mu.Unlock()
	slices.SortFunc(all, func(a, b failureRow) int { return cmp.Compare(b.latest, a.latest) })
	return all
}
