package lsm

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/runtime/disk"
)

// syncEvery keeps a large table from piling up writes that a sync of the log might have to wait for.
const syncEvery = 8 << 20

// A table is a sorted file that never changes.
type table struct {
	name string
	file disk.File
	// index has an entry for each block, with its last key, its filter as the value, its end as the version, and all that it hides.
	index       []entry
	size, hides uint64 // of all the blocks

	users    atomic.Int32
	skipped  atomic.Uint64 // the bytes of its deleted records that lists have stepped over
	reported atomic.Bool   // whether the writer has been told that it is wasteful
	merging  bool          // only for the writer
}

// openTable opens one whose index starts at size.
func openTable(files disk.FS, name string, size uint64) (_ *table, err error) {
	t := &table{name: name, size: size}
	if t.file, err = files.OpenFile(name, os.O_RDONLY); err != nil {
		return nil, err
	}
	t.users.Store(1)
	if err := t.readIndex(); err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

func (t *table) readIndex() error {
	info, err := t.file.Stat()
	if err != nil {
		return err
	}
	body, err := t.read(t.size, max(t.size, uint64(info.Size())), new([]byte))
	if err != nil {
		return err
	}
	t.index, err = place{t.name, int64(t.size)}.entries(body)
	for _, block := range t.index {
		t.hides += block.hides
	}
	return err
}

func (t *table) release() {
	if t.users.Add(-1) == 0 {
		_ = t.file.Close() // it was only read
	}
}

// read returns the contents of a frame, in buffer.
func (t *table) read(from, to uint64, buffer *[]byte) ([]byte, error) {
	*buffer = slices.Grow((*buffer)[:0], int(to-from))[:to-from]
	n, err := t.file.ReadAt(*buffer, int64(from))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return place{t.name, int64(from)}.open((*buffer)[:n])
}

// blockOf returns the first block that has a key of at least key.
func (t *table) blockOf(key []byte) int {
	block, _ := slices.BinarySearchFunc(t.index, key, func(e entry, key []byte) int { return bytes.Compare(e.key, key) })
	return block
}

// from returns a cursor that starts at key, and keeps its block in buffer.
func (t *table) from(key []byte, buffer *[]byte) cursor {
	var (
		block = t.blockOf(key)
		start uint64
		rest  []byte
		e     entry
	)
	return func() (_ *entry, err error) {
		for {
			if len(rest) == 0 {
				if block == len(t.index) {
					return nil, nil
				}
				if block > 0 {
					start = t.index[block-1].version
				}
				if rest, err = t.read(start, t.index[block].version, buffer); err != nil {
					return nil, err
				}
				block++
			}
			if rest = e.decode(rest); rest == nil {
				return nil, place{t.name, int64(start)}.damaged()
			}
			if bytes.Compare(e.key, key) >= 0 {
				return &e, nil
			}
		}
	}
}

// writeTable makes a durable table of the entries, or leaves no file.
func writeTable(files disk.FS, name string, blockSize int, entries cursor) (t *table, err error) {
	file, err := files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	size, err := writeBlocks(file, name, blockSize, entries)
	if err = errors.Join(err, file.Close()); err == nil {
		t, err = openTable(files, name, size)
	}
	if err != nil {
		return nil, errors.Join(err, files.Remove(name))
	}
	return t, nil
}

func writeBlocks(file disk.File, name string, blockSize int, entries cursor) (size uint64, err error) {
	var (
		out          = bufio.NewWriterSize(file, 16*blockSize) // Flush reports the errors of its writes
		block, index = newFrame(), newFrame()
		summary      entry
		hashes       []uint32
		synced       uint64
	)
	endBlock := func() {
		_, _ = out.Write(place{name, int64(size)}.seal(block))
		size += uint64(len(block))
		summary.value, summary.version = newFilter(hashes), size
		index = summary.appendTo(index)
		block, hashes, summary.hides = block[:headerSize], hashes[:0], 0
	}
	sync := func() error {
		if err := out.Flush(); err != nil {
			return err
		}
		synced = size
		return file.Sync()
	}
	for {
		e, err := entries()
		if err != nil {
			return 0, err
		} else if e == nil {
			break
		}
		block, hashes = e.appendTo(block), append(hashes, hashOf(e.key))
		summary.key, summary.hides = append(summary.key[:0], e.key...), summary.hides+e.hides
		if len(block) >= blockSize {
			endBlock()
		}
		if size-synced >= syncEvery {
			if err := sync(); err != nil {
				return 0, err
			}
		}
	}
	if len(hashes) > 0 {
		endBlock()
	}
	_, _ = out.Write(place{name, int64(size)}.seal(index))
	return size, sync()
}
