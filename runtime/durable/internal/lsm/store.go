// Package lsm is the engine of the embedded store: a log-structured merge tree on a [disk.FS].
//
// A commit goes to the log, and once that is synced, to a sorted memtable. When the log is full, the
// memtable becomes a table, and neighbouring tables are merged in the background.
//
// # Format
//
//	store.lock          locked while the store is open
//	store.manifest      one frame that names the log and the tables, replaced as a whole
//	store-NNNNNN.log    a frame for each batch of commits since the newest table
//	store-NNNNNN.table  frames of sorted entries, and then one with each frame's last key and Bloom filter
//
// A frame starts with "rds", a byte for the format's version, and three little-endian uint32s: the length
// of its entries, their CRC-32C, and a CRC-32C of the file's name, the frame's offset and the header so far.
// Every version of the format must keep that header, so that an older release can refuse it.
//
// An entry is four uvarints, a key and a value. The numbers are the key's length, twice the value's length
// or 1 for a tombstone, the commit's version, and the size of the record that it hides in older tables.
//
// A bad frame in the log is a torn write if no frame follows it, and is dropped. Any other is damage, which
// fails with DataLoss: in Open, or for a table's entries, in the calls that need them.
package lsm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var errClosed = rpc.Errorf(rpc.Unavailable, "the store is closed")

// Options configure [Open].
type Options struct {
	LogSize   int // in bytes, at which the memtable becomes a table
	BlockSize int // in bytes, for which a table's index has one entry
	Logger    *slog.Logger
}

// A Store is a [record.Store] on a disk.
type Store struct {
	readers readers
	writer  writer
}

// Open recovers the store in files, or makes one. The caller must then call [Store.Run].
// A disk that fails to write is no error here: calls fail until it recovers.
func Open(files disk.FS, options Options) (*Store, error) {
	s := new(Store)
	s.writer = writer{Options: options, folder: folder{files: files}, readers: &s.readers, commits: loop.NewChan[*commit](1024), nudges: loop.NewChan[struct{}](1)}
	err := loop.Blocking(func() error {
		if err := s.writer.recover(); err != nil {
			s.writer.close()
			return err
		}
		_ = s.writer.settle() // Run tries again, and logs the error
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Run makes the commits until ctx ends, and then closes the store.
func (s *Store) Run(ctx context.Context) {
	_ = loop.Blocking(func() error {
		defer s.writer.close()
		s.writer.run(ctx)
		return nil
	})
}

// Commit implements [record.Store].
func (s *Store) Commit(ctx context.Context, changes []record.Change) (outcome record.Outcome, err error) {
	size, err := record.Validate(changes)
	if err != nil {
		return outcome, err
	}
	if !slices.ContainsFunc(changes, func(c record.Change) bool { return c.Action != record.Check }) {
		err = s.readers.read(ctx, func(v view) (err error) {
			outcome.Unmet, _, err = v.judge(changes)
			return err
		})
		return outcome, err
	}
	// The writer may outlast this call, and keeps the values.
	changes = slices.Clone(changes)
	for i, c := range changes {
		if changes[i].Value = nil; c.Action == record.Put {
			changes[i].Value = bytes.Clone(c.Value)
		}
	}
	future, done := loop.NewFuture[record.Outcome]()
	if err := s.writer.commits.Send(ctx, &commit{ctx: ctx, changes: changes, size: size, done: done}); errors.Is(err, loop.ErrChanClosed) {
		return outcome, errClosed
	} else if err != nil {
		return outcome, err
	}
	return future.Await(ctx)
}

// List implements [record.Store].
func (s *Store) List(ctx context.Context, from, to string, limit int) (records []record.Record, err error) {
	err = s.readers.read(ctx, func(v view) (err error) {
		records, err = v.list([]byte(from), []byte(to), limit)
		if slices.ContainsFunc(v.tables, func(t *table) bool { return t.wasteful(s.writer.Options) && !t.reported.Swap(true) }) {
			s.writer.nudges.TrySend(struct{}{})
		}
		return err
	})
	return records, err
}

// readers share the latest view that is durable, and never wait for the writer.
type readers struct {
	mu      sync.Mutex
	current view
	refusal error
}

func (r *readers) show(v view) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current, r.refusal = v, nil
}

func (r *readers) refuse(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current, r.refusal = view{}, err
}

// read runs f off the loop, and keeps the view's tables open meanwhile.
func (r *readers) read(ctx context.Context, f func(view) error) error {
	return loop.Blocking(func() error {
		r.mu.Lock()
		v, err := r.current, r.refusal
		for _, t := range v.tables {
			t.users.Add(1)
		}
		r.mu.Unlock()
		defer v.release()
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		return f(v)
	})
}
