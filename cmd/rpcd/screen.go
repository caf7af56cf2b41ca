package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/rpcgen/rpcgen/internal/luatext"
	"github.com/rpcgen/rpcgen/internal/textfile"
)

// A screen is a console's input and output. On a terminal it has line editing
// and history, and output appears above the line that is being typed.
type screen struct {
	out, errors io.Writer
	terminal    *term.Terminal // nil for a file or a pipe
	script      *bufio.Reader
	scriptLines int      // read so far
	ahead       []string // lines that came with the last, because they end with CR alone
	restore     func()

	// interrupted says that Ctrl-C ended the last line, and dropped what it had held.
	interrupted bool
	dropped     string
}

// A term.Terminal treats Ctrl-C as the end of its input, so keyboard replaces it with interruptKey and Enter.
const ctrlC, interruptKey = "\x03", '\x1c'

type keyboard struct{ pending []byte }

func (k *keyboard) Read(b []byte) (int, error) {
	if len(k.pending) == 0 {
		n, err := os.Stdin.Read(b)
		if err != nil {
			return 0, err
		}
		k.pending = bytes.ReplaceAll(b[:n], []byte(ctrlC), []byte{interruptKey, '\r'})
	}
	n := copy(b, k.pending)
	k.pending = k.pending[n:]
	return n, nil
}

func (s *screen) handleKey(line string, at int, key rune) (string, int, bool) {
	switch key {
	case interruptKey:
		s.interrupted, s.dropped = true, line
		return "", 0, true
	case '\t':
		return line[:at] + "  " + line[at:], at + 2, true
	}
	return "", 0, false
}

func openScreen(prompts bool) (*screen, error) {
	in := int(os.Stdin.Fd())
	if !prompts || !term.IsTerminal(in) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return &screen{out: os.Stdout, errors: os.Stderr, script: bufio.NewReader(os.Stdin), restore: func() {}}, nil
	}
	// The terminal is raw only while a line is read, so that Ctrl-C works in between.
	state, err := term.GetState(in)
	if err != nil {
		return nil, err
	}
	t := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{new(keyboard), os.Stdout}, "")
	s := &screen{out: t, errors: t, terminal: t, restore: func() {
		t.SetPrompt("")
		_, _ = t.Write(nil)
		_ = term.Restore(in, state)
	}}
	t.AutoCompleteCallback = s.handleKey
	return s, nil
}

// readInput returns a command, or as many lines as make a chunk.
func (s *screen) readInput(ctx context.Context, prompt string) (string, error) {
	var d draft
	for d.Len() == 0 || d.unfinished() {
		input, shown := d.String(), prompt
		if input != "" {
			shown = strings.Repeat(".", len(prompt))
		}
		line, err := s.readLine(ctx, shown+"> ")
		switch trimmed := strings.TrimSpace(line); {
		case errors.Is(err, io.EOF) && input != "" && s.terminal == nil:
			return input, nil // for its syntax error
		case errors.Is(err, io.EOF):
			return "", errQuit
		case err != nil:
			return "", err
		case s.interrupted && input+s.dropped == "":
			return "", exitError{code: exitSignal + int(syscall.SIGINT)}
		case s.interrupted:
			d, s.interrupted = draft{}, false
		case input == "" && strings.HasPrefix(trimmed, ":"):
			return trimmed, nil
		case input != "" || trimmed != "":
			d.WriteString(line + "\n")
		}
	}
	return d.String(), nil
}

func (s *screen) readLine(ctx context.Context, prompt string) (string, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	next := s.readScriptLine
	if s.terminal != nil {
		in := int(os.Stdin.Fd())
		state, err := term.MakeRaw(in)
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(in, state) }()
		if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && width > 0 {
			_ = s.terminal.SetSize(width, height)
		}
		s.terminal.SetPrompt(prompt)
		next = s.terminal.ReadLine
	}
	var line string
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = next()
		read <- err
	}()
	select {
	case err := <-read:
		return line, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (s *screen) readScriptLine() (string, error) {
	if len(s.ahead) == 0 {
		text, err := s.script.ReadString('\n')
		if text == "" {
			return "", err
		}
		s.ahead = strings.Split(strings.TrimRight(text, "\r\n"), "\r")
	}
	text := s.ahead[0]
	s.ahead = s.ahead[1:]
	if textfile.Check("", []byte(text)) != nil {
		// The blank lines make the error count from the start of the input.
		return "", textfile.Check("standard input", []byte(strings.Repeat("\n", s.scriptLines)+text))
	}
	if s.scriptLines++; s.scriptLines == 1 {
		text = luatext.Plain(text)
	}
	return strings.TrimPrefix(text, "\ufeff"), nil
}
