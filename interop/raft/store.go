package raft

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/disk"
)

// A store has the state that outlives a crash. Its file has a line for each change.
type store struct {
	term     int
	votedFor string
	log      []Entry // from index 1

	file    disk.File
	pending []byte
	dirty   bool
}

const voteRecord = 0 // in place of an entry's index

func openStore(files disk.FS) (*store, error) {
	file, err := files.OpenFile("raft", os.O_RDWR|os.O_CREATE|os.O_APPEND)
	if err != nil {
		return nil, err
	}
	contents, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	s, whole := &store{file: file, log: []Entry{{}}}, 0
	for line := range bytes.Lines(contents) {
		if !s.replay(string(line)) {
			break
		}
		whole += len(line)
	}
	if len(contents) == 0 {
		return s, nil
	}
	// What was read may be only in the page cache.
	if err := file.Truncate(int64(whole)); err != nil {
		return nil, err
	}
	return s, file.Sync()
}

func record(index, term int, text string) string {
	body := fmt.Sprintf("%d %d %s", index, term, text)
	return fmt.Sprintf("%08x %s\n", crc32.ChecksumIEEE([]byte(body)), body)
}

// replay reports false for a line that a crash has torn.
func (s *store) replay(line string) bool {
	fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4)
	if len(fields) < 4 {
		return false
	}
	index, _ := strconv.Atoi(fields[1]) // the checksum covers both
	term, _ := strconv.Atoi(fields[2])
	switch {
	case line != record(index, term, fields[3]):
		return false
	case index == voteRecord:
		s.term, s.votedFor = term, fields[3]
	default:
		s.log = append(s.log[:index], Entry{term, fields[3]})
	}
	return true
}

func (s *store) last() int { return len(s.log) - 1 }

// put sets the entry at an index, and drops those after it.
func (s *store) put(index int, e Entry) {
	s.log = append(s.log[:index], e)
	s.pending = append(s.pending, record(index, e.Term, e.Command)...)
}

func (s *store) noteVote(term int, candidate string) {
	s.pending = append(s.pending, record(voteRecord, term, candidate)...)
}

func (s *store) write() error {
	if len(s.pending) == 0 {
		return nil
	}
	_, err := s.file.Write(s.pending)
	s.pending, s.dirty = s.pending[:0], true
	return err
}

func (s *store) sync() error {
	if err := s.write(); err != nil || !s.dirty {
		return err
	}
	s.dirty = false
	return s.file.Sync()
}
