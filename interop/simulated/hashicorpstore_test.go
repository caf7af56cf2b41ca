package simulated

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// A raftStore is hashicorp/raft's three stores. Each change is in the journal before it can be read.
type raftStore struct {
	*raft.InmemStore
	journal *journal[raftChange]
	writing sync.Mutex

	mu        sync.Mutex
	snapshots []*snapshot
}

// A raftChange has the arguments of one call.
type raftChange struct {
	Entries     []*raft.Log `json:",omitempty"`
	Deleted     []uint64    `json:",omitempty"`
	Key, Value  []byte      `json:",omitempty"`
	NumberedKey []byte      `json:",omitempty"`
	Number      uint64      `json:",omitempty"`
	Snapshot    *snapshot   `json:",omitempty"`
}

type snapshot struct {
	Meta raft.SnapshotMeta
	Data []byte
}

func (s *raftStore) apply(c raftChange) {
	switch {
	case c.Deleted != nil:
		check(s.InmemStore.DeleteRange(c.Deleted[0], c.Deleted[1]))
	case c.Key != nil:
		check(s.InmemStore.Set(c.Key, c.Value))
	case c.NumberedKey != nil:
		check(s.InmemStore.SetUint64(c.NumberedKey, c.Number))
	case c.Snapshot != nil:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.snapshots = append(s.snapshots, c.Snapshot)
	default:
		check(s.InmemStore.StoreLogs(c.Entries))
	}
}

func (s *raftStore) change(c raftChange) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.journal.append(c)
	s.apply(c)
	return nil
}

func (s *raftStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *raftStore) StoreLogs(entries []*raft.Log) error {
	return s.change(raftChange{Entries: entries})
}

func (s *raftStore) DeleteRange(first, last uint64) error {
	return s.change(raftChange{Deleted: []uint64{first, last}})
}

func (s *raftStore) Set(key, value []byte) error { return s.change(raftChange{Key: key, Value: value}) }

func (s *raftStore) SetUint64(key []byte, n uint64) error {
	return s.change(raftChange{NumberedKey: key, Number: n})
}

func (s *raftStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &sink{store: s, snapshot: snapshot{Meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprint(term, "-", index), Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex,
	}}}, nil
}

// List puts the highest index first.
func (s *raftStore) List() (list []*raft.SnapshotMeta, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, one := range s.snapshots {
		list = append(list, &one.Meta)
	}
	slices.SortFunc(list, func(a, b *raft.SnapshotMeta) int { return int(b.Index) - int(a.Index) })
	return list, nil
}

func (s *raftStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.snapshots[slices.IndexFunc(s.snapshots, func(one *snapshot) bool { return one.Meta.ID == id })]
	return &found.Meta, io.NopCloser(bytes.NewReader(found.Data)), nil
}

type sink struct {
	store *raftStore
	snapshot
}

func (s *sink) Write(b []byte) (int, error) {
	s.Data = append(s.Data, b...)
	s.Meta.Size = int64(len(s.Data))
	return len(b), nil
}

func (s *sink) ID() string    { return s.Meta.ID }
func (s *sink) Cancel() error { return nil }
func (s *sink) Close() error  { return s.store.change(raftChange{Snapshot: &s.snapshot}) }
