package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rpcgen/rpcgen/internal/reflection"
)

const byteOrderMark = "\ufeff"

// A jsonValue is one value of the input, and where it is.
type jsonValue struct {
	text  json.RawMessage
	place string
	start position
}

// A position counts lines and characters from 1.
type position struct{ line, column int }

func (p position) String() string { return fmt.Sprintf("line %d, column %d", p.line, p.column) }

// after returns the position at the end of text, which starts at p.
func (p position) after(text []byte) position {
	if i := bytes.LastIndexByte(text, '\n'); i >= 0 {
		p, text = position{p.line + bytes.Count(text, []byte("\n")), 1}, text[i+1:]
	}
	return position{p.line, p.column + utf8.RuneCount(text)}
}

// fault says that v has a problem, and where it is.
func (v jsonValue) fault(problem string, err *reflection.InputError) error {
	return inputErrorf("%s %s: %v: %w", v.place, problem, v.start.after(v.text[:err.Offset]), err)
}

// jsonValues reads each source in turn: JSON itself, @FILE, or - for standard input.
func jsonValues(ctx context.Context, sources []string) iter.Seq2[jsonValue, error] {
	return func(yield func(jsonValue, error) bool) {
		for _, source := range sources {
			if !readValues(ctx, source, yield) {
				return
			}
		}
	}
}

func isStandardInput(source string) bool { return source == "-" || source == "@-" }

// ifOnlyOne yields first, and goes on with rest if that held just one value.
func ifOnlyOne(first, rest iter.Seq2[jsonValue, error]) iter.Seq2[jsonValue, error] {
	return func(yield func(jsonValue, error) bool) {
		count := 0
		for v, err := range first {
			if count++; !yield(v, err) || err != nil {
				return
			}
		}
		if count == 1 {
			rest(yield)
		}
	}
}

// confirmed calls confirm when values ends, and yields its error, so that interrupted input is
// not taken for complete. It skips that after the request of a method without a stream.
func confirmed(values iter.Seq2[jsonValue, error], confirm func() error, isStream bool) iter.Seq2[jsonValue, error] {
	return func(yield func(jsonValue, error) bool) {
		whole := false
		for v, err := range values {
			if whole = !isStream; !yield(v, err) || err != nil {
				return
			}
		}
		if whole {
			return
		}
		if err := confirm(); err != nil {
			yield(jsonValue{}, err)
		}
	}
}

func readValues(ctx context.Context, source string, yield func(jsonValue, error) bool) (more bool) {
	name, input := fmt.Sprintf("the argument %.40q", source), io.Reader(strings.NewReader(source))
	switch path, isFile := strings.CutPrefix(source, "@"); {
	case isStandardInput(source):
		name, input = "standard input", interruptible(ctx, os.Stdin)
	case isFile:
		file, err := os.Open(path)
		if err != nil {
			yield(jsonValue{}, inputErrorf("%w", err))
			return false
		}
		defer file.Close()
		name, input = path, interruptible(ctx, file) // it may be a pipe
	}
	input, err := withoutMark(input)
	if err != nil {
		yield(jsonValue{}, err)
		return false
	}
	var unread bytes.Buffer // what the decoder has taken, from position at on
	input = io.TeeReader(input, &unread)
	decoder, at := json.NewDecoder(input), position{1, 1}
	for n := 1; ; n++ {
		v := jsonValue{place: name}
		if n > 1 {
			v.place = fmt.Sprintf("value %d of %s", n, name)
		}
		before := decoder.InputOffset()
		switch err := decoder.Decode(&v.text); {
		case errors.Is(err, io.EOF):
			return true
		case errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, new(*json.SyntaxError)):
			for endsMidCharacter(unread.Bytes()) {
				if _, err := io.CopyN(io.Discard, input, 1); err != nil {
					break
				}
			}
			v.text, v.start = unread.Bytes(), at
			yield(v, cmp.Or(ctx.Err(), v.fault("is not JSON", reflection.SyntaxError(v.text))))
			return false
		case err != nil:
			yield(v, cmp.Or(ctx.Err(), inputErrorf("reading %s: %w", name, err)))
			return false
		}
		v.start = at.after(unread.Next(int(decoder.InputOffset()-before) - len(v.text)))
		if at = v.start.after(unread.Next(len(v.text))); !yield(v, nil) {
			return false
		}
	}
}

func endsMidCharacter(text []byte) bool {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) {
			return !utf8.FullRune(text[i:])
		}
	}
	return false
}

// interruptible returns a reader that stops waiting for input when ctx ends.
func interruptible(ctx context.Context, input io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, input)
		w.CloseWithError(err)
	}()
	return r
}

// signalGrace is how long a signal may lag behind the end of a pipe whose writer it has killed.
const signalGrace = 100 * time.Millisecond

// watchEnd returns a function to call when the sources have ended, which fails if a Ctrl-C
// ended them. The program that writes to our pipe may get the signal, and exit, before we do.
func watchEnd(ctx context.Context, sources []string) (confirm func() error) {
	if !slices.ContainsFunc(sources, isPipe) {
		return ctx.Err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, stopSignals...)
	context.AfterFunc(ctx, func() { signal.Stop(signals) })
	return func() error {
		time.Sleep(signalGrace)
		// Stop waits for a signal that has been caught, which on a busy machine ctx may not show yet.
		if signal.Stop(signals); len(signals) > 0 {
			<-ctx.Done()
		}
		return ctx.Err()
	}
}

func isPipe(source string) bool {
	stat := os.Stdin.Stat
	if !isStandardInput(source) {
		path, isFile := strings.CutPrefix(source, "@")
		if !isFile {
			return false
		}
		stat = func() (os.FileInfo, error) { return os.Stat(path) }
	}
	info, err := stat()
	return err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
}

// withoutMark drops a byte order mark, and converts the UTF-16 that PowerShell saves.
func withoutMark(input io.Reader) (io.Reader, error) {
	r := bufio.NewReader(input)
	// One byte first, since the whole of a typed line may be shorter than a mark.
	if first, _ := r.Peek(1); len(first) == 0 || first[0] < utf8.RuneSelf {
		return r, nil
	}
	var order binary.ByteOrder
	switch mark, _ := r.Peek(len(byteOrderMark)); {
	case string(mark) == byteOrderMark:
		_, _ = r.Discard(len(mark)) // they have been read already
		return r, nil
	case strings.HasPrefix(string(mark), "\xff\xfe"):
		order = binary.LittleEndian
	case strings.HasPrefix(string(mark), "\xfe\xff"):
		order = binary.BigEndian
	default:
		return r, nil
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	var units []uint16
	for rest := data[2:]; len(rest) >= 2; rest = rest[2:] {
		units = append(units, order.Uint16(rest))
	}
	return strings.NewReader(string(utf16.Decode(units))), nil
}
