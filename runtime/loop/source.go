package loop

import (
	"errors"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// errLookAgain ends a wait that a source has won. A source hands nothing over to
// a waiter, so Select tries the cases again, and waits on if another was quicker.
var errLookAgain = errors.New("a source may be ready")

// A sourceCase is the operation of a sched.Source. It is as small as a pointer, so making one allocates nothing.
type sourceCase struct{ source *sched.Source }

func (o sourceCase) ready() bool        { return (*o.source).Ready() }
func (o sourceCase) try() (bool, error) { return (*o.source).Try() }

// spare is never asked: a selection that a source has seen is exposed.
func (sourceCase) spare() *atomic.Pointer[selection] { return nil }

func (o sourceCase) enroll(s *selection, index int32) (ticket, bool) {
	stop := (*o.source).Notify(s.trigger(index))
	if o.ready() {
		stop()
		return nil, false
	}
	return stop, true
}

func (sourceCase) finish(stop ticket, _ bool) error {
	stop.(func())()
	return errLookAgain
}

// explain returns what a source knows of why a Select's wait has failed with err, or else err.
func explain(err error, cases []Case) error {
	for _, c := range cases {
		if o, ok := c.operation().(sourceCase); ok {
			if source, ok := (*o.source).(sched.Interrupter); ok {
				if reason := source.Interruption(); reason != nil {
					return reason
				}
			}
		}
	}
	return err
}
