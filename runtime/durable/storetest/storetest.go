// Package storetest checks that a [durable.Store] keeps the interface's promises. Call [Run] from a test of your own store.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
)

// Run runs each check as a subtest, one at a time. For each it calls open, which must return an empty store.
func Run(t *testing.T, open func(t *testing.T) durable.Store) {
	for _, check := range []struct {
		name string
		run  func(*subject)
	}{
		{"Conditions", conditions}, {"Atomicity", atomicity}, {"BinaryKeys", binaryKeys}, {"EmptyValues", emptyValues},
		{"Versions", versions}, {"Paging", paging}, {"Limits", limits}, {"Ownership", ownership}, {"Counters", counters}, {"Random", random},
	} {
		t.Run(check.name, func(t *testing.T) {
			s := &subject{T: t, store: open(t), model: map[string]durable.Record{}}
			check.run(s)
			s.list("", end, 1<<20)
		})
	}
}

// end is above every key that the checks use.
const end = "\xff\xff\xff\xff"

// A subject makes each call both on a store and on a map, and fails the test if they differ.
type subject struct {
	*testing.T
	store   durable.Store
	model   map[string]durable.Record
	version uint64
}

func put(key, value string) durable.Change {
	return durable.Change{Key: key, If: durable.Always, Action: durable.Put, Value: []byte(value)}
}

func remove(key string) durable.Change {
	return durable.Change{Key: key, If: durable.Always, Action: durable.Delete}
}

func (s *subject) commit(changes ...durable.Change) (version uint64) {
	s.Helper()
	got, err := s.store.Commit(s.Context(), changes)
	if err != nil {
		s.Fatalf("Commit: %v", err)
	}
	var unmet []int
	var writes, alters bool
	for i, c := range changes {
		old, present := s.model[c.Key]
		if !c.Holds(old.Version) {
			unmet = append(unmet, i)
		}
		writes = writes || c.Action != durable.Check
		alters = alters || c.Action == durable.Put || c.Action == durable.Delete && present
	}
	switch {
	case !slices.Equal(got.Unmet, unmet):
		s.Fatalf("Unmet is %v, want %v", got.Unmet, unmet)
	case unmet != nil || !writes:
		if got.Version != 0 {
			s.Fatalf("a commit that wrote nothing has version %d", got.Version)
		}
		return 0
	case !alters && got.Version == 0: // deleting only absent keys may count as nothing
		return 0
	case got.Version <= s.version || got.Version >= durable.Present:
		s.Fatalf("version %d follows %d", got.Version, s.version)
	}
	s.version = got.Version
	for _, c := range changes {
		switch c.Action {
		case durable.Put:
			s.model[c.Key] = durable.Record{Key: c.Key, Value: bytes.Clone(c.Value), Version: got.Version}
		case durable.Delete:
			delete(s.model, c.Key)
		}
	}
	return got.Version
}

func (s *subject) list(from, to string, limit int) []durable.Record {
	s.Helper()
	got, err := s.store.List(s.Context(), from, to, limit)
	if err != nil {
		s.Fatalf("List: %v", err)
	}
	var want []durable.Record
	size := 0
	for _, key := range slices.Sorted(maps.Keys(s.model)) {
		if from <= key && key < to && len(want) < limit && size < record.PageSize {
			want, size = append(want, s.model[key]), size+len(key)+len(s.model[key].Value)
		}
	}
	if len(got) != len(want) {
		s.Fatalf("List(%.40q, %.40q, %d) returns %d records, want %d", from, to, limit, len(got), len(want))
	}
	for i, w := range want {
		if g := got[i]; g.Key != w.Key || g.Version != w.Version || !bytes.Equal(g.Value, w.Value) {
			s.Fatalf("List(%.40q, %.40q, %d)[%d] is %.40q=%.40q of version %d, want %.40q=%.40q of version %d",
				from, to, limit, i, g.Key, g.Value, g.Version, w.Key, w.Value, w.Version)
		}
	}
	return got
}

func conditions(s *subject) {
	for _, action := range []record.Action{durable.Check, durable.Put, durable.Delete} {
		for _, present := range []bool{false, true} {
			for i := range 6 {
				stale, latest := s.commit(put("k", "stale")), s.commit(put("k", "latest"))
				if !present {
					s.commit(remove("k"))
				}
				condition := []uint64{durable.Absent, durable.Present, durable.Always, stale, latest, latest + 1000}[i]
				s.commit(durable.Change{Key: "k", If: condition, Action: action, Value: []byte("new")})
				s.list("", end, 10)
			}
		}
	}
	s.commit()
}

func atomicity(s *subject) {
	version := s.commit(put("a", "1"), put("b", "2"), put("c", "3"))
	s.commit(
		durable.Change{Key: "z", If: durable.Present}, put("d", "4"), remove("a"),
		durable.Change{Key: "c", If: durable.Absent, Action: durable.Put},
		durable.Change{Key: "b", If: version + 1, Action: durable.Delete},
	)
	s.list("", end, 10)
	s.commit(durable.Change{Key: "z", If: durable.Absent}, put("d", "4"), remove("a"), durable.Change{Key: "b", If: version})
}

func binaryKeys(s *subject) {
	keys := []string{"a\x00b", "\xff", "", "a", "B", "\x00", "a\x00", "\xff\xff", "\x00\x00", "a\xff", "é", "\xc3", "a b", "a%", `a\`, "a'", "\x7f", "\x80"}
	for _, key := range keys {
		s.commit(put(key, key+"\x00\xff"))
	}
	for _, from := range keys {
		s.list(from, from+"\x00", 1)
		for _, to := range keys {
			s.list(from, to, 100)
		}
	}
}

func emptyValues(s *subject) {
	s.commit(put("empty", ""), durable.Change{Key: "nil", Action: durable.Put})
	s.commit(durable.Change{Key: "empty", If: durable.Present}, durable.Change{Key: "nil", If: durable.Absent})
}

func versions(s *subject) {
	first := s.commit(put("k", "same"))
	for range 3 {
		s.commit(put("k", "same"))
		s.commit(remove("k"))
	}
	s.commit(put("k", "same"))
	s.commit(durable.Change{Key: "k", If: first, Action: durable.Delete})
}

func paging(s *subject) {
	var changes []durable.Change
	for i := range 250 {
		changes = append(changes, put(fmt.Sprint("small", i), "v"))
	}
	// Four of these make a page exactly.
	for i := range 6 {
		changes = append(changes, put(fmt.Sprint("big", i), strings.Repeat("v", record.PageSize/4-len("big0"))))
	}
	s.commit(append(changes, put("big", "v"))...)
	s.list("big0", end, 100)
	s.list("", end, 0)
	for _, limit := range []int{1, 7, 1000} {
		for page := s.list("", end, limit); len(page) > 0; {
			page = s.list(page[len(page)-1].Key+"\x00", end, limit)
		}
	}
}

func limits(s *subject) {
	// Random bytes, so that a store cannot fit them by compressing.
	noise := make([]byte, record.MaxValue)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	long := string(noise[:record.MaxKey])
	s.commit(put(long, string(noise)))
	s.list(long, long+"\x00", 1)
	s.commit(remove(long))

	var many, large []durable.Change
	for i := range record.MaxChanges {
		many = append(many, put(fmt.Sprint("many", i), ""))
	}
	s.commit(many...)
	s.list("", end, len(many))
	for i := range record.MaxCommit / record.MaxValue {
		large = append(large, put(strconv.Itoa(i), string(noise[1:])))
	}
	s.commit(large...)
	s.list("7", end, 2)
}

// ownership checks that a store shares no memory with its callers.
func ownership(s *subject) {
	change := put("k", "value")
	s.commit(change)
	clear(change.Value)
	clear(s.list("", end, 1)[0].Value)
}

// counters has several callers raise two counters together, and nobody may see them differ.
func counters(s *subject) {
	const callers, each = 8, 15
	s.commit(put("a", "0"), put("b", "0"))
	raise := func() (made bool, err error) {
		both, err := s.store.List(s.Context(), "a", "c", 2)
		if err != nil || len(both) != 2 || both[0].Version != both[1].Version {
			return false, errors.Join(err, fmt.Errorf("the counters are %v", both))
		}
		n, _ := strconv.Atoi(string(both[0].Value))
		a, b := put("a", strconv.Itoa(n+1)), put("b", strconv.Itoa(n+1))
		a.If = both[0].Version
		changes := []durable.Change{a, b}
		if rand.N(2) == 0 { // a store that locks keys in the order given would deadlock
			slices.Reverse(changes)
		}
		outcome, err := s.store.Commit(s.Context(), changes)
		if made = len(outcome.Unmet) == 0; err == nil && made && outcome.Version <= a.If {
			err = fmt.Errorf("version %d follows %d", outcome.Version, a.If)
		}
		return made, err
	}
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for count := 0; count < each; {
				if made, err := raise(); err != nil {
					s.Error(err)
					return
				} else if made {
					count++
				}
			}
		})
	}
	group.Wait()
	got, err := s.store.List(s.Context(), "a", "c", 1)
	if err != nil || len(got) != 1 || string(got[0].Value) != strconv.Itoa(callers*each) {
		s.Fatalf("after %d raises the counter is %v: %v", callers*each, got, err)
	}
	s.commit(remove("a"), remove("b"))
}

func random(s *subject) {
	r := rand.New(rand.NewPCG(1, 2))
	key := func(n int) string { return string([]byte{byte(n / 10 * 17), byte(n % 10)}) }
	for step := range 600 {
		var changes []durable.Change
		for _, n := range r.Perm(160)[:1+r.IntN(8)] {
			c := put(key(n), strings.Repeat(strconv.Itoa(step), r.IntN(20)))
			c.Action = []record.Action{durable.Check, durable.Put, durable.Put, durable.Delete}[r.IntN(4)]
			if c.If = s.model[c.Key].Version; r.IntN(4) == 0 {
				c.If = []uint64{durable.Absent, durable.Present, durable.Always, s.version}[r.IntN(4)]
			}
			changes = append(changes, c)
		}
		s.commit(changes...)
		s.list(key(r.IntN(100)), key(r.IntN(160)), 1+r.IntN(40))
	}
}
