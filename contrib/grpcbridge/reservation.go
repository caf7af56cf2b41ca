package grpcbridge

import "github.com/rpcgen/rpcgen/internal/engine"

// uncounted is how much a reservation lets pass, which is less than the call's goroutine costs.
const uncounted = 4 << 10

// A reservation counts one message against the node's limit on memory, while the handler
// holds it outside the node: for as long as its client takes to send or read it.
type reservation struct {
	client        *engine.Downstream
	size, counted int
}

// set says how large the message is now.
func (r *reservation) set(size int, side string) error {
	r.size = size
	if size < r.counted || size-r.counted > uncounted {
		if err := r.client.Reserve(size-r.counted, side); err != nil {
			return err
		}
		r.counted = size
	}
	return nil
}

func (r *reservation) clear() { _ = r.set(0, "") } // shrinking cannot fail
