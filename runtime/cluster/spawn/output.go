package spawn

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode/utf8"
)

const maxLine = 1 << 20

// A Line is a line that a process printed.
type Line struct {
	Process *Process
	// Stderr tells standard error from standard output. Each is in order.
	Stderr bool
	// Text is the very bytes, with their newline. Only two kinds lack one: the
	// last of all, and the leading pieces of a line of over 1 MiB.
	Text string
}

// A splitter cuts one stream of one process into lines.
type splitter struct {
	process *Process
	stderr  bool
	pending []byte
	lost    error // from writing to this process's own output
}

func (s *splitter) write(data []byte) {
	if len(data) == 0 {
		return
	}
	s.pending = append(s.pending, data...)
	if last := bytes.LastIndexByte(data, '\n'); last >= 0 {
		s.deliver(len(s.pending) - len(data) + last + 1)
	}
	if len(s.pending) > maxLine {
		cut := maxLine
		for cut > maxLine-utf8.UTFMax && !utf8.RuneStart(s.pending[cut]) {
			cut--
		}
		s.deliver(cut)
	}
}

func (s *splitter) deliver(n int) {
	s.process.app.printer.print(s, string(s.pending[:n]))
	s.pending = append(s.pending[:0], s.pending[n:]...)
}

func (s *splitter) close() {
	s.deliver(len(s.pending))
	s.process.app.printer.finish(s)
}

// A printer delivers the output of all of an application's processes.
type printer struct {
	mu sync.Mutex
	// midLine is the stream whose last printed line has not ended.
	midLine *splitter
}

func (p *printer) print(from *splitter, text string) {
	if text == "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if output := from.process.output; output != nil {
		for line := range strings.Lines(text) {
			output(Line{from.process, from.stderr, line})
		}
		return
	}

	if p.midLine != from {
		p.endLine()
	}
	var labelled []byte
	for line := range strings.Lines(text) {
		if p.midLine == nil {
			labelled = append(append(labelled, from.process.Name()...), " | "...)
		}
		labelled, p.midLine = append(labelled, line...), nil
	}
	if !strings.HasSuffix(text, "\n") {
		p.midLine = from
	}
	if _, err := from.file().Write(labelled); err != nil {
		from.lost = fmt.Errorf("its output was lost: %w", err)
	}
}

// notify delivers a notice between two lines.
func (p *printer) notify(to func(string), text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if to != nil {
		to(text)
		return
	}
	p.endLine()
	fmt.Fprintln(os.Stderr, "rpcd:", text)
}

func (p *printer) finish(s *splitter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.midLine == s {
		p.endLine()
	}
}

func (p *printer) endLine() {
	if p.midLine != nil {
		_, _ = p.midLine.file().WriteString("\n")
		p.midLine = nil
	}
}

func (s *splitter) file() *os.File {
	if s.stderr {
		return os.Stderr
	}
	return os.Stdout
}
