package actor

import (
	"slices"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

const (
	// Reasons are kept in two generations of endsBytes. Each entry and each text counts
	// for endBytes, besides the text's length.
	endsBytes = 4 << 20
	endBytes  = 40
)

// ends remembers why actors ended, for watchers that come late. It is guarded by the
// system's lock. An actor of this node that returned nil needs no entry.
type ends struct {
	sys        *System
	young, old map[key]protocol.Reason
	size       int             // of young
	last       protocol.Reason // the latest reason, which equal ones after it share
	forgotten  uint64          // the highest serial of this node whose entry has been dropped
}

func (e *ends) remember(k key, reason protocol.Reason) {
	if len(reason) == 0 && k.Node == e.sys.incarnation && k.Serial > e.forgotten {
		// No entry means that it returned nil. A restored actor may have one from an earlier end.
		delete(e.young, k)
		delete(e.old, k)
		return
	}
	if e.young == nil || e.size >= endsBytes {
		for k := range e.old {
			if k.Node == e.sys.incarnation {
				e.forgotten = max(e.forgotten, k.Serial)
			}
		}
		e.old, e.young, e.size = e.young, map[key]protocol.Reason{}, 0
	}
	if !slices.Equal(reason, e.last) {
		e.last = reason
		for _, text := range reason {
			e.size += endBytes + len(text)
		}
	}
	e.young[k] = e.last
	e.size += endBytes
}

// reason returns the reason of an actor that cannot be found.
func (e *ends) reason(k key) protocol.Reason {
	s := e.sys
	if reason, ok := e.young[k]; ok {
		return reason
	}
	if reason, ok := e.old[k]; ok {
		return reason
	}
	if s.closed {
		return reasonOf(errClosed)
	}
	if _, moved := s.places.get(k); !moved && k.Node == s.incarnation && e.forgotten < k.Serial && k.Serial <= s.serial {
		return nil
	}
	return reasonOf(ErrNoActor)
}
