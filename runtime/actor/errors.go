package actor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

// These are found with [errors.Is], whichever node they arose on.
var (
	// ErrNoActor means that the actor has ended, or that there never was one.
	ErrNoActor = errors.New("no such actor")
	// ErrNodeLost means that the actor's node has closed or restarted, or cannot be reached.
	ErrNodeLost = errors.New("the actor's node is lost")
	// ErrUncertain marks a dead letter that may have arrived after all, and a move that may have happened.
	ErrUncertain = errors.New("the outcome is unknown")
	// ErrFull means that a mailbox, or the queue on the way to it, has no room.
	ErrFull = errors.New("the mailbox is full")
	// ErrWrongType means that a reference's type is not that of its actor's messages.
	ErrWrongType = errors.New("the actor takes another type of message")
	// ErrTimeout means that no fitting message came in time.
	ErrTimeout = errors.New("no message came in time")
	// ErrNameTaken means that another actor of the node, or another child of the supervisor, has the name.
	ErrNameTaken = errors.New("the name is taken")
	// ErrStopped is the reason of an actor that [System.Stop] has ended.
	ErrStopped = errors.New("the actor was stopped")
	// ErrPanicked is the reason of an actor that has panicked. The value is only in its node's log.
	ErrPanicked = errors.New("the actor panicked")
	// ErrLinked is part of the reason of an actor that has ended because of another.
	ErrLinked = errors.New("a linked actor has ended")
	// ErrRestartLimit is part of the reason of a supervisor that has given up.
	ErrRestartLimit = errors.New("too many restarts")
	// ErrRunning means that an actor cannot be restored, because it is running.
	ErrRunning = errors.New("the actor is running already")
	// ErrMoved tells an actor's function to return, because the actor has been moved or saved.
	ErrMoved = errors.New("the actor has left this node")

	errClosed = fmt.Errorf("%w: it has closed", ErrNodeLost)
)

const (
	maxReasonErrors = 16
	maxReasonText   = 4 << 10
)

// A reasonError is an error as it travels. It matches the errors that it was made from by their text.
type reasonError struct{ texts protocol.Reason }

func (e *reasonError) Error() string { return e.texts[0] }

func (e *reasonError) Is(target error) bool { return slices.Contains(e.texts, clip(target.Error())) }

func clip(text string) string {
	if len(text) > maxReasonText {
		return strings.ToValidUTF8(text[:maxReasonText], "")
	}
	return text
}

func errorOf(reason protocol.Reason) error {
	if len(reason) == 0 {
		return nil
	}
	return &reasonError{reason}
}

func reasonOf(err error) protocol.Reason {
	reason := appendTexts(nil, err)
	if len(reason) > maxReasonErrors {
		// The outermost errors say what happened, and the innermost why.
		return slices.Delete(reason, maxReasonErrors/2, len(reason)-maxReasonErrors/2)
	}
	return reason
}

// appendTexts appends the text of err and of all that it wraps, in the order that errors.As visits them.
func appendTexts(reason protocol.Reason, err error) protocol.Reason {
	switch wrapper := err.(type) { //nolint:errorlint // each layer is looked at by itself
	case nil:
		return reason
	case *reasonError:
		return append(reason, wrapper.texts...)
	case interface{ Unwrap() []error }:
		reason = append(reason, clip(err.Error()))
		for _, inner := range wrapper.Unwrap() {
			reason = appendTexts(reason, inner)
		}
		return reason
	default:
		return appendTexts(append(reason, clip(err.Error())), errors.Unwrap(err))
	}
}
