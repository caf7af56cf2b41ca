// Package status has the error that every call fails with, its codes, and its encoding with the marked errors that it holds.
package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Code has the number and the meaning of gRPC's code of the same name.
type Code uint32

// The codes.
const (
	OK Code = iota
	Canceled
	Unknown
	InvalidArgument
	DeadlineExceeded
	NotFound
	AlreadyExists
	PermissionDenied
	ResourceExhausted
	FailedPrecondition
	Aborted
	OutOfRange
	Unimplemented
	Internal
	Unavailable
	DataLoss
	Unauthenticated
)

var codeNames = [...]string{
	"OK", "Canceled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound", "AlreadyExists",
	"PermissionDenied", "ResourceExhausted", "FailedPrecondition", "Aborted", "OutOfRange",
	"Unimplemented", "Internal", "Unavailable", "DataLoss", "Unauthenticated",
}

func (c Code) String() string {
	if c < Code(len(codeNames)) {
		return codeNames[c]
	}
	return "Code(" + strconv.FormatUint(uint64(c), 10) + ")"
}

// An Error is how every call fails. It never changes once made.
type Error struct {
	Code Code
	Text string
	// Unstarted means that the call's handler did not start, and never will.
	Unstarted bool
	causes    []error
	// marks are those that arrived, kept so that a node which does not know
	// them still passes them on.
	marks []mark
}

func (e *Error) Error() string   { return e.Text }
func (e *Error) Unwrap() []error { return e.causes }

// Is lets the codes of a context's errors stand for them.
func (e *Error) Is(target error) bool {
	return e.Code == Canceled && target == context.Canceled ||
		e.Code == DeadlineExceeded && target == context.DeadlineExceeded
}

// Errorf returns an error whose text starts with its code. The format may use %w.
func Errorf(code Code, format string, args ...any) *Error {
	if code == OK {
		code = Unknown
	}
	cause := fmt.Errorf(format, args...)
	return &Error{Code: code, Text: code.String() + ": " + cause.Error(), causes: []error{cause}}
}

// Summary returns an error that stands for those of several calls.
func Summary(code Code, text string, unstarted bool, causes []error) error {
	return &Error{Code: code, Text: code.String() + ": " + text, Unstarted: unstarted, causes: causes}
}

// Refusal is Errorf for a call that cannot have started.
func Refusal(code Code, format string, args ...any) *Error {
	e := Errorf(code, format, args...)
	e.Unstarted = true
	return e
}

// OverLimit says that something is too large for one side.
func OverLimit(what string, size, limit int, side string) *Error {
	return Errorf(ResourceExhausted, "%s has %d bytes, over the %s's limit of %d", what, size, side, limit)
}

// Failure returns err as the outcome of a call that is known to be unstarted, or is not.
func Failure(err error, unstarted bool) *Error {
	return &Error{Code: CodeOf(err), Text: textOf(err), Unstarted: unstarted, causes: []error{err}}
}

// Interrupted explains a wait under ctx that failed with err.
func Interrupted(ctx context.Context, err error) *Error {
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, ctx.Err()) && !errors.Is(err, cause) {
		return Errorf(CodeOf(err), "%w: %w", err, cause)
	}
	return Errorf(CodeOf(err), "%w", err)
}

// CodeOf returns the code of the outermost Error or gRPC status in err, or else the one that fits it.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	for err := range tree(err) {
		if e, ok := err.(*Error); ok { //nolint:errorlint // this walks the tree itself
			return e.Code
		}
		if s, ok := readGRPC(err); ok {
			return s.code()
		}
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return DeadlineExceeded
	case errors.Is(err, context.Canceled), errors.Is(err, sched.ErrClosed):
		return Canceled
	}
	return Unknown
}

// NotExecuted looks only at the outermost Errors in err: what they wrap may be
// another call's. Errors that were joined must all say so.
func NotExecuted(err error) bool {
	switch e := err.(type) { //nolint:errorlint // this walks the tree itself
	case *Error:
		return e.Unstarted
	case interface{ Unwrap() error }:
		return NotExecuted(e.Unwrap())
	case interface{ Unwrap() []error }:
		joined := e.Unwrap()
		return len(joined) > 0 && !slices.ContainsFunc(joined, func(err error) bool { return !NotExecuted(err) })
	}
	return false
}

// Detail is err's text without the code that it may start with.
func Detail(err error) string { return strings.TrimPrefix(textOf(err), CodeOf(err).String()+": ") }

// textOf is err's text, except that a gRPC status is spelt as an Error is.
func textOf(err error) string {
	if s, ok := readGRPC(err); ok {
		return s.code().String() + ": " + s.message()
	}
	return err.Error()
}

// List spells out the first of total errors, to follow a summary.
func List(errs []error, total int) (text string) {
	errs = errs[:min(len(errs), MaxListed)]
	for _, err := range errs {
		text += "; " + err.Error()
	}
	if total > len(errs) {
		text += fmt.Sprintf("; and %d more", total-len(errs))
	}
	return text
}

// MaxListed is how many errors List spells out.
const MaxListed = 8
