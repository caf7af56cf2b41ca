package grpcbridge

import "github.com/rpcgen/rpcgen/internal/engine"

// uncounted is how much a tab lets pass, which is less than the call's goroutine costs.
const uncounted = 4 << 10

// A tab counts one message against the node's limit on memory, while the handler
// holds it outside the node: for as long as its client takes to send or read it.
type tab struct {
	guest         *engine.Guest
	size, counted int
}

// set says how large the message is now.
func (t *tab) set(size int, side string) error {
	t.size = size
	if size < t.counted || size-t.counted > uncounted {
		if err := t.guest.Reserve(size-t.counted, side); err != nil {
			return err
		}
		t.counted = size
	}
	return nil
}

func (t *tab) clear() { _ = t.set(0, "") } // shrinking cannot fail
