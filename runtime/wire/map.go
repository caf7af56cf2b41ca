package wire

import (
	"bytes"
	"errors"
	"iter"
	"slices"
	"unsafe"
)

var (
	errNaNKey  = errors.New("a map key is or holds NaN")
	errSameKey = errors.New("two keys of a map encode alike, so one entry would be lost")
)

// An Entry is a key of a map and its value. On the wire it is the message
// {key = 1; value = 2}.
type Entry[K comparable, V any] struct {
	Key   K
	Value V
}

// AppendEntries appends the entries of m to *b. The loop's body appends the
// entry's key as field 1 when it is given true, and else its value as field 2.
func AppendEntries[M ~map[K]V, K comparable, V any](e *Encoder, b *[]byte, field Field, m M) iter.Seq2[bool, *Entry[K, V]] {
	return func(yield func(bool, *Entry[K, V]) bool) {
		if len(m) == 0 {
			return
		}
		if unsafe.Sizeof(Entry[K, V]{}) > maxOnStack || e.stable && len(m) > 1 {
			appendSorted(e, b, field, collect(e, m), yield)
			return
		}
		var entry Entry[K, V]
		for entry.Key, entry.Value = range m {
			checkKey(e, &entry.Key)
			var mark Mark
			*b, mark = e.Open(*b, field|Always)
			if !yield(true, &entry) || !yield(false, &entry) {
				return
			}
			*b = e.Close(*b, mark)
		}
	}
}

func isNaN[K comparable](key *K) bool {
	same := *key
	return same != *key
}

func checkKey[K comparable](e *Encoder, key *K) {
	if isNaN(key) {
		e.Fail(errNaNKey)
	}
}

//go:noinline
func collect[K comparable, V any](e *Encoder, m map[K]V) []Entry[K, V] {
	entries := make([]Entry[K, V], 0, len(m))
	for key, value := range m {
		checkKey(e, &key)
		entries = append(entries, Entry[K, V]{key, value})
	}
	return entries
}

// appendSorted orders entries by the bytes of their encoded keys, which works for any key type.
func appendSorted[K comparable, V any](e *Encoder, b *[]byte, field Field, entries []Entry[K, V], yield func(bool, *Entry[K, V]) bool) {
	type span struct{ entry, from, to int }
	spans := slices.Grow(make([]span, 0, 8), len(entries))
	start := len(*b)
	e.depth++
	for i := range entries {
		from := len(*b) - start
		if !yield(true, &entries[i]) {
			return
		}
		spans = append(spans, span{i, from, len(*b) - start})
	}
	e.depth--
	keys := append(make([]byte, 0, 128), (*b)[start:]...)
	*b = (*b)[:start]
	compare := func(x, y span) int { return bytes.Compare(keys[x.from:x.to], keys[y.from:y.to]) }
	slices.SortFunc(spans, compare)
	for i, s := range spans {
		if i > 0 && compare(spans[i-1], s) == 0 {
			e.Fail(errSameKey)
		}
		var mark Mark
		*b, mark = e.Open(*b, field|Always)
		*b = append(*b, keys[s.from:s.to]...)
		if !yield(false, &entries[s.entry]) {
			return
		}
		*b = e.Close(*b, mark)
	}
}

// ReadEntries adds to *m the entries that start at the current field. The loop's
// body reads the current field into the entry's key when it is given true, and
// else into its value. Of two entries with one key, the last wins.
func ReadEntries[M ~map[K]V, K comparable, V any](d *Decoder, m *M) iter.Seq2[bool, *Entry[K, V]] {
	return readEntries(d, m, false)
}

// ReadDistinctEntries is [ReadEntries] for keys that can differ in memory and
// be equal once decoded, such as times. That is an error, as is a NaN.
func ReadDistinctEntries[M ~map[K]V, K comparable, V any](d *Decoder, m *M) iter.Seq2[bool, *Entry[K, V]] {
	return readEntries(d, m, true)
}

func readEntries[M ~map[K]V, K comparable, V any](d *Decoder, m *M, distinct bool) iter.Seq2[bool, *Entry[K, V]] {
	return func(yield func(bool, *Entry[K, V]) bool) {
		const names = "1:key 2:value"
		n := d.run()
		if !growMap(d, m, n) {
			return
		}
		var entry *Entry[K, V]
		if unsafe.Sizeof(*entry) > maxOnStack {
			entry = onHeap[Entry[K, V]](nil)
		} else {
			entry = new(Entry[K, V])
		}
		for {
			outer := d.Enter()
			for d.Next() {
				if field := d.Field(); field != 1 && field != 2 {
					d.Skip(names)
				} else if !yield(field == 1, entry) {
					return
				}
			}
			d.Leave(outer, names)
			store(d, *m, entry, distinct)
			if n--; n == 0 || !d.Next() {
				return
			}
		}
	}
}

const mapHeader = 64

// growMap makes *m if it is nil, and charges for n more entries.
func growMap[M ~map[K]V, K comparable, V any](d *Decoder, m *M, n int) bool {
	// A table has a header and at least 8 slots, and may be 7/16 full. One that
	// grows has also allocated all its smaller sizes.
	const minSlots, slotsPerEntry = 8, 3
	var entry Entry[K, V]
	slot, outside := uintptr(8), uintptr(0)
	for _, size := range [...]uintptr{unsafe.Sizeof(entry.Key), unsafe.Sizeof(entry.Value)} {
		if size > 128 { // the table holds a pointer to it
			size, outside = 8, outside+size
		}
		slot += size
	}
	if !d.charge(1, unsafe.Sizeof(entry)) || !d.charge(n, outside) {
		return false
	}
	if *m != nil {
		return d.charge(2*slotsPerEntry*n, slot)
	}
	if !d.Charge(mapHeader) || !d.charge(minSlots+slotsPerEntry*n, slot) {
		return false
	}
	*m = make(M, n)
	return true
}

// store moves entry into m.
//
//go:noinline
func store[K comparable, V any](d *Decoder, m map[K]V, entry *Entry[K, V], distinct bool) {
	before := len(m)
	m[entry.Key] = entry.Value
	switch {
	case !distinct:
	case isNaN(&entry.Key):
		d.Fail(errNaNKey)
	case len(m) == before:
		d.Fail(errSameKey)
	}
	*entry = Entry[K, V]{}
}
