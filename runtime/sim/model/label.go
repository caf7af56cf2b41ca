package model

import (
	"errors"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim/model/internal/value"
)

// Code returns an error for an action's body to return, which stands for every
// error that has this code.
func Code(code rpc.Code) error { return anyWithCode(code) }

type anyWithCode rpc.Code

func (c anyWithCode) Error() string { return "code " + rpc.Code(c).String() }

// A label is an action with its argument and its outcome, as the model gives
// them or as they were seen.
type label struct {
	labelKey
	failure error
}

// A labelKey is the comparable part of a label.
type labelKey struct {
	action *action
	arg    string
	// result is a frozen value, or the text of the failure.
	result string
	failed bool
}

func newLabel[R any](a *action, arg string, result R, failure error) (label, error) {
	if failure != nil {
		return label{labelKey{a, arg, failure.Error(), true}, failure}, nil
	}
	frozen, err := value.Freeze(&result)
	return label{labelKey: labelKey{a, arg, frozen, false}}, err
}

// allows reports whether the model's label l stands for what was seen.
func (l label) allows(seen label) bool {
	if !l.failed || !seen.failed || l.action != seen.action || l.arg != seen.arg {
		return l.labelKey == seen.labelKey
	}
	if code, ok := errors.AsType[anyWithCode](l.failure); ok {
		return rpc.CodeOf(seen.failure) == rpc.Code(code)
	}
	return errors.Is(seen.failure, l.failure) || hasText(seen.failure, l.result)
}

// hasText reports whether err, or an error that it wraps, reads as text.
func hasText(err error, text string) bool {
	if err == nil {
		return false
	}
	causes := []error{errors.Unwrap(err)}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		causes = joined.Unwrap()
	}
	return err.Error() == text || slices.ContainsFunc(causes, func(cause error) bool { return hasText(cause, text) })
}

func (l label) String() string {
	a := l.action
	switch {
	case a.kind == hidden:
		return "hidden " + a.name
	case a.kind == observable:
		return "event " + a.name + "(" + a.formatResult(l.result) + ")"
	case l.failed:
		return "call " + a.invocation(l.arg) + " fails: " + l.result
	}
	text := "call " + a.invocation(l.arg)
	if result := a.formatResult(l.result); result != "" {
		text += " = " + result
	}
	return text
}
