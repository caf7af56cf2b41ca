package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/yuin/gopher-lua/parse"
	"golang.org/x/term"
)

// A screen is a console's input and output. On a terminal it has line editing
// and history, and output appears above the line that is being typed.
type screen struct {
	out, errors io.Writer
	terminal    *term.Terminal // nil for a file or a pipe
	script      *bufio.Reader
	restore     func()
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
	}{os.Stdin, os.Stdout}, "")
	return &screen{out: t, errors: t, terminal: t, restore: func() {
		t.SetPrompt("")
		_, _ = t.Write(nil)
		_ = term.Restore(in, state)
	}}, nil
}

// readInput returns a command, or as many lines as make a chunk.
func (s *screen) readInput(ctx context.Context, prompt string) (input string, err error) {
	for input == "" || unfinished(input) {
		if input != "" {
			prompt = strings.Repeat(".", len(prompt))
		}
		line, err := s.readLine(ctx, prompt+"> ")
		switch trimmed := strings.TrimSpace(line); {
		case errors.Is(err, io.EOF) && input != "" && s.terminal == nil:
			return input, nil // for its syntax error
		case err != nil:
			return "", err
		case input == "" && strings.HasPrefix(trimmed, ":"):
			return trimmed, nil
		case input != "" || trimmed != "":
			input += line + "\n"
		}
	}
	return input, nil
}

func (s *screen) readLine(ctx context.Context, prompt string) (string, error) {
	var line string
	read := make(chan error, 1)
	if s.terminal == nil {
		go func() {
			text, err := s.script.ReadString('\n')
			if text != "" {
				line, err = strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n"), nil
			}
			read <- err
		}()
	} else {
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
		go func() {
			var err error
			line, err = s.terminal.ReadLine()
			read <- err
		}()
	}
	select {
	case err := <-read:
		return line, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func parseLua(chunk string) error {
	_, err := parse.Parse(strings.NewReader(strings.TrimPrefix(chunk, "\ufeff")), "chunk")
	return err
}

func checkSyntax(chunk string) error {
	if err := parseLua(chunk); err != nil {
		return errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	return nil
}

// asChunk makes an expression return its value.
func asChunk(input string) string {
	if parseLua("return "+input) == nil {
		return "return " + input
	}
	return input
}

// unfinished reports whether more lines could make input a statement or an expression.
func unfinished(input string) bool {
	endsEarly := func(chunk string) bool {
		failure, ok := errors.AsType[*parse.Error](parseLua(chunk))
		return ok && failure.Pos.Line == parse.EOF
	}
	return parseLua(asChunk(input)) != nil && (endsEarly(input) || endsEarly("return "+input))
}
