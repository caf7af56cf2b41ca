package lsm

import (
	"bytes"
	"sync"

	"github.com/google/btree"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
)

// A view is the store at one instant. Once readers have it, it never changes.
type view struct {
	memtable *btree.BTreeG[*entry]
	tables   []*table // newest first
}

func newMemtable() *btree.BTreeG[*entry] {
	return btree.NewG(16, func(a, b *entry) bool { return bytes.Compare(a.key, b.key) < 0 })
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (v view) release() {
	for _, t := range v.tables {
		t.release()
	}
}

func (v view) set(e *entry) {
	if e.void() {
		v.memtable.Delete(e)
	} else {
		v.memtable.ReplaceOrInsert(e)
	}
}

// find returns the version of key's record, or zero, and what a new entry for it would hide.
func (v view) find(key []byte) (version, hides uint64, err error) {
	if e, ok := v.memtable.Get(&entry{key: key}); ok && e.deleted {
		return 0, e.hides, nil
	} else if ok {
		return e.version, e.hides, nil
	}
	hash, buffer := hashOf(key), buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	for _, t := range v.tables {
		if block := t.blockOf(key); block == len(t.index) || !filter(t.index[block].value).mayHave(hash) {
			continue
		}
		switch e, err := t.from(key, buffer)(); {
		case err != nil:
			return 0, 0, err
		case !bytes.Equal(e.key, key):
		case e.deleted:
			return 0, 0, nil
		default:
			return e.version, e.size(), nil
		}
	}
	return 0, 0, nil
}

// judge returns the indexes of the conditions that do not hold, and the entries that would make the changes.
func (v view) judge(changes []record.Change) (unmet []int, entries []*entry, err error) {
	for i, c := range changes {
		key := []byte(c.Key)
		version, hides, err := v.find(key)
		if err != nil {
			return nil, nil, err
		}
		if !c.Holds(version) {
			unmet = append(unmet, i)
		} else if c.Action != record.Check {
			entries = append(entries, &entry{key: key, value: c.Value, hides: hides, deleted: c.Action == record.Delete})
		}
	}
	return unmet, entries, nil
}

func (v view) list(from, to []byte, limit int) (records []record.Record, err error) {
	layers := []cursor{v.memtableFrom(from)}
	for _, t := range v.tables {
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		layers = append(layers, t.from(from, buffer))
	}
	all := newOverlay(layers)
	for size := 0; len(records) < limit && size < record.PageSize; {
		e, oldest, err := all.next()
		if err != nil {
			return nil, err
		} else if e == nil || bytes.Compare(e.key, to) >= 0 {
			break
		}
		if e.deleted {
			v.tables[oldest-1].skipped.Add(all.heads[oldest].size())
			continue
		}
		records = append(records, record.Record{Key: string(e.key), Value: bytes.Clone(e.value), Version: e.version})
		size += len(e.key) + len(e.value)
	}
	return records, nil
}

func (v view) memtableFrom(key []byte) cursor {
	pivot := &entry{key: key}
	return func() (next *entry, _ error) {
		v.memtable.AscendGreaterOrEqual(pivot, func(e *entry) bool {
			if e != pivot {
				next, pivot = e, e
			}
			return next == nil
		})
		return next, nil
	}
}

// A cursor returns entries in the order of their keys, and then nil. Each is valid until the next call.
type cursor func() (*entry, error)

// An overlay reads several cursors as one, in which the earlier ones hide the later.
type overlay struct {
	layers []cursor
	heads  []*entry
	used   []int // the layers that had the last key
}

func newOverlay(layers []cursor) *overlay {
	o := &overlay{layers: layers, heads: make([]*entry, len(layers))}
	for i := range layers {
		o.used = append(o.used, i)
	}
	return o
}

// next returns the newest entry of the next key, and the oldest layer that has that key.
func (o *overlay) next() (newest *entry, oldest int, err error) {
	for _, i := range o.used {
		if o.heads[i], err = o.layers[i](); err != nil {
			return nil, 0, err
		}
	}
	o.used = o.used[:0]
	for i, e := range o.heads {
		switch {
		case e == nil:
		case newest == nil || bytes.Compare(e.key, newest.key) < 0:
			newest, oldest, o.used = e, i, append(o.used[:0], i)
		case bytes.Equal(e.key, newest.key):
			oldest, o.used = i, append(o.used, i)
		}
	}
	return newest, oldest, nil
}
