package intercept

import (
	"cmp"
	"slices"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/logs"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Hooks are what one inspector wants to see. Any may be nil.
type Hooks struct {
	Request, Response func(message any) error
	End               func(error) error
}

// An Inspection shows one call to its inspectors. It decodes a copy of each message
// for them, so that a call without inspectors has nothing to pay for.
type Inspection struct {
	hooks []Hooks
	ended bool
}

// Show returns the first objection to an encoded message. Requests
// go to the inspectors in their order, and responses in reverse.
func (i *Inspection) Show(log *logs.Log, m *desc.Method, part schema.Part, encoded []byte, maxSize int) (err error) {
	var hooks []func(any) error
	for _, h := range i.hooks {
		switch request := part == schema.Request || part == schema.In; {
		case request && h.Request != nil:
			hooks = append(hooks, h.Request)
		case !request && h.Response != nil:
			hooks = slices.Insert(hooks, 0, h.Response)
		}
	}
	if hooks == nil || m.Decode[part] == nil {
		return nil
	}
	message, err := m.Decode[part](log, encoded, maxSize)
	if _, nothing := message.(struct{}); nothing {
		return err
	}
	for _, hook := range hooks {
		if err == nil {
			err = guard(log, func() error { return hook(message) })
		}
	}
	return err
}

// End passes the outcome through the inspectors, last first, unless it has done that. None can make a failure a success.
func (i *Inspection) End(log *logs.Log, outcome error) error {
	if i.ended {
		return outcome
	}
	i.ended = true
	for _, h := range slices.Backward(i.hooks) {
		if h.End != nil {
			outcome = cmp.Or(guard(log, func() error { return h.End(outcome) }), outcome)
		}
	}
	return outcome
}

// guard turns a panic into an error, because a hook may run on a connection's reader.
func guard(log *logs.Log, hook func() error) (err error) {
	defer log.Survive("an inspector")
	err = errPanicked
	return hook()
}

var errPanicked = status.Errorf(status.Internal, "an inspector panicked")
