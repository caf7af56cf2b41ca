package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"unicode"
	"unicode/utf16"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// printable escapes, as JSON does, whatever could move a terminal's cursor or reorder its text.
func printable(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// output keeps whole the lines that come from several nodes at once.
var output sync.Mutex

// outputClosed ends when the reader of standard output has gone, as head does.
var outputClosed, closeOutput = context.WithCancel(context.Background())

func printText(text string) error {
	output.Lock()
	defer output.Unlock()
	_, err := os.Stdout.WriteString(text)
	if errors.Is(err, syscall.EPIPE) {
		closeOutput()
	}
	return err
}

// noted holds the notes that have been printed, since a stream would repeat them.
var noted sync.Map

func printNote(text string) {
	if _, repeated := noted.LoadOrStore(text, true); !repeated {
		fmt.Fprintln(os.Stderr, "rpcgen: note:", printable(text))
	}
}

// printJSON takes JSON on one line.
func printJSON(line []byte, indent bool) error {
	text := printable(string(line))
	if indent {
		text = indented(text)
	}
	return printText(text + "\n")
}

// indented leaves as it is JSON that is too long to read, or so deep that the
// indentation would outgrow it many times.
func indented(text string) string {
	const longest, deepest = 1 << 20, 32
	if len(text) > longest {
		return text
	}
	tokens, depth := json.NewDecoder(strings.NewReader(text)), 0
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		switch token {
		case json.Delim('{'), json.Delim('['):
			if depth++; depth > deepest {
				return text
			}
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
	}
	var b bytes.Buffer
	if json.Indent(&b, []byte(text), "", "  ") != nil {
		return text
	}
	return b.String()
}

func printValue[T any](v T, indent bool) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	return printJSON(bytes.TrimSpace(line.Bytes()), indent)
}

// A failure is an error as --json shows it.
type failure struct {
	Code        string            `json:"code"`
	Message     string            `json:"message"`
	NotExecuted bool              `json:"not_executed"`
	Marks       []reflection.Mark `json:"marks,omitempty"`
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	code := rpc.CodeOf(err).String()
	return &failure{Code: code, Message: strings.TrimPrefix(err.Error(), code+": "), NotExecuted: rpc.NotExecuted(err)}
}
