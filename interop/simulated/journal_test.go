package simulated

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/runtime/disk"
)

const journalFile = "journal"

// A journal keeps records on a simulated disk, one to a line. It waits out the disk's faults.
type journal[R any] struct {
	files disk.FS
	mu    sync.Mutex
	lines []byte
	file  disk.File
}

// openJournal replays the records up to the first that is torn.
func openJournal[R any](files disk.FS, replay func(R)) *journal[R] {
	j := &journal[R]{files: files}
	stored, _ := disk.ReadFile(files, journalFile) // there is none at the first boot
	for line := range bytes.Lines(stored) {
		_, text, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		if !bytes.Equal(line, lineOf(text)) {
			break
		}
		var record R
		check(json.Unmarshal(text, &record))
		replay(record)
		j.lines = append(j.lines, line...)
	}
	j.rewrite() // after a kill, what can be read may not be durable
	return j
}

func lineOf(text []byte) []byte { return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(text), text) }

// append returns once the record is durable.
func (j *journal[R]) append(record R) {
	line := lineOf(must(json.Marshal(record)))
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line...)
	if _, err := j.file.Write(line); err != nil || j.file.Sync() != nil {
		j.file.Close()
		j.rewrite() // a second sync would not bring back what the first has lost
	}
}

func (j *journal[R]) rewrite() {
	for disk.WriteFile(j.files, journalFile, j.lines) != nil {
		time.Sleep(200 * time.Millisecond)
	}
	j.file = must(j.files.OpenFile(journalFile, os.O_WRONLY|os.O_APPEND))
}

// values is the state of a key-value store.
type values map[string]string

func (v values) apply(c Command) Result {
	if c.Value == "" {
		return Result{Value: v[c.Key]}
	}
	v[c.Key] = c.Value
	return Result{}
}

// A table is a durable key-value store on one node.
type table struct {
	mu      sync.Mutex
	values  values
	journal *journal[Command]
}

func openTable(files disk.FS) *table {
	t := &table{values: values{}}
	t.journal = openJournal(files, func(c Command) { t.values.apply(c) })
	return t
}

func (t *table) do(c Command) Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.Value != "" {
		t.journal.append(c)
	}
	return t.values.apply(c)
}
