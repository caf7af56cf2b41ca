package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// printable escapes, as JSON does, whatever could move a terminal's cursor or reorder its text.
func printable(text string) string {
	var b strings.Builder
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

func printText(text string) error {
	output.Lock()
	defer output.Unlock()
	_, err := os.Stdout.WriteString(text)
	return err
}

// printJSON takes JSON on one line.
func printJSON(line []byte, indent bool) error {
	// Indenting deep nesting would take the square of its size.
	const mostToIndent = 1 << 20
	text := printable(string(line))
	var indented bytes.Buffer
	if indent && len(text) < mostToIndent && json.Indent(&indented, []byte(text), "", "  ") == nil {
		text = indented.String()
	}
	return printText(text + "\n")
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
