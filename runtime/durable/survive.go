package durable

import (
	"fmt"
	"runtime/debug"
)

// A panicked is a panic in the program's code. Its stack goes only to the log.
type panicked struct{ cause any }

func (p panicked) Error() string { return fmt.Sprint("panic: ", p.cause) }

// survive returns f's panic as an error.
func (m *Member) survive(f func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case unwinding:
			err = cause
		default:
			m.node.Logger().Error("durable: a handler, a leader or a fiber has panicked", "panic", cause, "stack", string(debug.Stack()))
			err = panicked{cause}
		}
	}()
	return f()
}

// unwinding is the panic that ends the body of a fiber which has halted.
type unwinding struct{ error }
