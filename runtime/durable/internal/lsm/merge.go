package lsm

import (
	"context"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A merge is a table that is ready to take the place of some neighbours.
type merge struct {
	inputs []*table
	output *table
}

// wasteful reports whether lists have spent more on the table's deleted records than a flush and a merge would cost.
func (t *table) wasteful(o Options) bool {
	return t.skipped.Load() > 4*t.size+uint64(o.LogSize)
}

// mergeable returns the newest tables, down to the last that is wasteful, half hidden, or no larger than those above it.
// So there are few tables, each byte is rewritten a few times, and the dead bytes stay in proportion to the live.
func mergeable(tables []*table, o Options) (run []*table) {
	var size, hides uint64
	for i, t := range tables {
		if t.merging {
			break
		}
		if i > 0 && (size >= t.size || 2*hides >= t.size || t.wasteful(o)) {
			run = tables[:i+1]
		}
		size, hides = size+t.size, hides+t.hides
	}
	return run
}

// startMerge starts one if it is due. It runs beside the commits, and beside any merges of older tables.
func (w *writer) startMerge(scope *loop.Scope) {
	inputs := mergeable(w.tables, w.Options)
	if inputs == nil {
		return
	}
	for _, t := range inputs {
		t.merging = true
	}
	name := w.folder.newName(tableSuffix)
	scope.Go(func(ctx context.Context) error {
		for pause := retryPause; ; pause = min(2*pause, time.Minute) {
			output, err := writeTable(w.folder.files, name, w.BlockSize, merged(ctx, inputs))
			if err == nil {
				if err = w.merges.Send(ctx, merge{inputs, output}); err != nil {
					output.release()
				}
				return err
			}
			if ctx.Err() == nil {
				w.Logger.Warn("the store cannot merge its files, and will try again", "error", err)
			}
			if err := loop.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	})
}

func (w *writer) finishMerge(m merge) {
	at := slices.Index(w.tables, m.inputs[0])
	w.tables = slices.Concat(w.tables[:at], []*table{m.output}, w.tables[at+len(m.inputs):])
	w.unsaved = true
	w.publish()
	for _, t := range m.inputs {
		t.release()
		w.folder.retire(t.name)
	}
}

func merged(ctx context.Context, tables []*table) cursor {
	var layers []cursor
	for _, t := range tables {
		layers = append(layers, t.from(nil, new([]byte)))
	}
	all := newOverlay(layers)
	return func() (*entry, error) {
		for ctx.Err() == nil {
			e, oldest, err := all.next()
			if e == nil {
				return nil, err
			}
			if e.hides = all.heads[oldest].hides; !e.void() {
				return e, nil
			}
		}
		return nil, ctx.Err()
	}
}
