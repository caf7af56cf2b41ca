package lsm

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// retryPause is how long the store leaves a failing disk alone, unless a commit comes.
const retryPause = 250 * time.Millisecond

// A writer makes every change to the store, on one goroutine.
type writer struct {
	Options
	view
	folder  folder
	log     log
	version uint64 // of the last commit
	hidden  uint64 // at least what the memtable hides
	readers *readers

	commits *loop.Chan[*commit]
	merges  loop.Chan[merge]
	nudges  *loop.Chan[struct{}] // a list has found a wasteful table

	flushDue bool
	unsaved  bool // the manifest is behind, so the log must not grow
	// trusted is false until what was recovered has been written again. It may have been only in
	// the page cache, and if its sync had failed, then syncing it again would do nothing.
	trusted bool
}

type commit struct {
	ctx     context.Context
	changes []record.Change
	size    int
	outcome record.Outcome
	done    func(record.Outcome, error)
}

func (w *writer) recover() error {
	w.memtable, w.flushDue = newMemtable(), true
	manifest, err := w.folder.load()
	if len(manifest) == 0 {
		return err
	}
	for _, e := range manifest[1:] {
		t, err := openTable(w.folder.files, string(e.key), e.version)
		if err != nil {
			return err
		}
		w.tables = append(w.tables, t)
	}
	w.log.end.file, w.version = string(manifest[0].key), manifest[0].version
	entries, err := readLog(w.folder.files, w.log.end.file)
	for _, e := range entries {
		w.set(&e)
		w.version = max(w.version, e.version)
	}
	return err
}

func (w *writer) run(ctx context.Context) {
	scope := loop.NewScope(ctx)
	cases := []loop.Case{
		{},
		w.commits.OnRecv(func(first *commit, _ bool) { w.commitBatch(first) }),
		w.merges.OnRecv(func(m merge, _ bool) { w.finishMerge(m) }),
		w.nudges.OnRecv(func(struct{}, bool) { w.flushDue = w.flushDue || w.hidden > 0 }),
	}
	for failing := false; ; {
		err := w.settle()
		if cases[0] = (loop.Case{}); err == nil {
			w.startMerge(scope)
		} else if cases[0] = loop.Timeout(retryPause, nil); !failing {
			w.Logger.Warn("the store takes no commits until its disk recovers", "error", err)
		}
		if failing = err != nil; loop.Select(ctx, cases...) != nil {
			break
		}
	}
	_ = scope.Close() // merges end only with ctx's error
}

func (w *writer) close() {
	w.readers.refuse(errClosed)
	w.commits.Close()
	for c, ok := w.commits.TryRecv(); ok; c, ok = w.commits.TryRecv() {
		c.done(record.Outcome{}, errClosed)
	}
	w.release()
	w.closeLog()
	if w.folder.lock != nil {
		_ = w.folder.lock.Close()
	}
}

func (w *writer) closeLog() {
	if w.log.file != nil {
		_ = w.log.file.Close() // all that counts has been synced
	}
}

func (w *writer) publish() {
	if w.trusted {
		w.readers.show(view{w.memtable.Clone(), w.tables})
	}
}

// settle does what must be done before the next commit. After an error, it goes on from the step that failed.
func (w *writer) settle() (err error) {
	if w.flushDue {
		err = w.flush()
	}
	if err == nil && w.unsaved {
		if err = w.folder.save(w.log.end.file, w.version, w.tables); err == nil {
			w.unsaved, w.trusted = false, true
			w.publish()
		}
	}
	if err = diskError(err); !w.trusted {
		w.readers.refuse(err)
	}
	return err
}

// flush turns the memtable into a table, and starts a new log.
func (w *writer) flush() error {
	if w.memtable.Len() > 0 {
		t, err := writeTable(w.folder.files, w.folder.newName(tableSuffix), w.BlockSize, w.memtableFrom(nil))
		if err != nil {
			return err
		}
		w.view = view{newMemtable(), slices.Concat([]*table{t}, w.tables)}
	}
	name := w.folder.newName(logSuffix)
	file, err := w.folder.files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if w.closeLog(); w.log.end.file != "" {
		w.folder.retire(w.log.end.file)
	}
	w.log, w.hidden, w.flushDue, w.unsaved = log{file, place{name, 0}}, 0, false, true
	return nil
}

// commitBatch makes the commits that are waiting, with one sync.
func (w *writer) commitBatch(first *commit) {
	batch := []*commit{first}
	for size := first.size; size < w.LogSize; {
		c, ok := w.commits.TryRecv()
		if !ok {
			break
		}
		batch, size = append(batch, c), size+c.size
	}
	err := w.settle()
	if err == nil {
		err = diskError(w.write(batch))
	}
	for _, c := range batch {
		if err != nil {
			c.outcome = record.Outcome{}
		}
		c.done(c.outcome, err)
	}
}

// write works on a copy of the memtable, which takes its place once the changes are durable.
func (w *writer) write(batch []*commit) error {
	draft, frame := view{w.memtable.Clone(), w.tables}, newFrame()
	version, hidden := w.version, w.hidden
	for _, c := range batch {
		unmet, entries, err := draft.judge(c.changes)
		if err == nil {
			err = c.ctx.Err()
		}
		if err != nil {
			c.done(record.Outcome{}, err) // only its first call counts
			continue
		}
		if c.outcome.Unmet = unmet; unmet != nil {
			continue
		}
		version++
		c.outcome.Version = version
		for _, e := range entries {
			if e.hides > 0 && !draft.memtable.Has(e) {
				hidden += e.hides
			}
			e.version = version
			draft.set(e)
			frame = e.appendTo(frame)
		}
	}
	if version == w.version {
		return nil
	}
	if err := w.log.append(frame); err != nil {
		return err
	}
	w.view, w.version, w.hidden = draft, version, hidden
	w.flushDue = max(uint64(w.log.end.offset), hidden) >= uint64(w.LogSize)
	w.publish()
	return nil
}

func diskError(err error) error {
	if err == nil {
		return nil
	}
	return rpc.Errorf(rpc.Unavailable, "the store cannot write to its disk: %w", err)
}
