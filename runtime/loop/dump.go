package loop

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/stacks"
)

// Name is what [Loop.Fibers] calls a fiber.
func Name(name string) FiberOption {
	return FiberOption{func(t sched.Traits) sched.Traits { t.Name = name; return t }}
}

// SetName is [Name] for the calling fiber. On an ordinary goroutine it does nothing.
func SetName(name string) { sched.SetName(name) }

// A Fiber describes one at the moment of a dump.
type Fiber struct {
	// Name is the one that it was given, or else its outermost function's.
	// A handler that is in an anonymous function goes by its Method.
	Name string
	// Method is the method whose handler or callback it is, or was started by.
	Method   string
	Priority int
	// Age counts from its first wait. For one that has never waited, it is how
	// long it has held the loop, to a tenth of a second.
	Age time.Duration
	// WaitsFor is a phrase such as "a timer". It is empty for the fiber that has the turn.
	WaitsFor string
	// Stack has a line for each function, innermost first, without the runtime's own.
	Stack string
}

// Fibers returns the fibers that have started and not ended, oldest first. It works
// while the loop is stalled. Like [runtime.Stack], it pauses the whole program, for
// a time that grows with the number of its fibers and goroutines.
func (l *Loop) Fibers() []Fiber {
	reports := opaque.Open(l).Fibers()
	if len(reports) == 0 {
		return nil
	}
	all := stacks.All()
	fibers := make([]Fiber, len(reports))
	for i, r := range reports {
		var method string
		if r.Activity != nil {
			method = r.Activity.Method
		}
		name, stack := stacks.Describe(all[r.Goroutine], method)
		fibers[i] = Fiber{Name: cmp.Or(r.Name, name), Method: method, Priority: r.Priority, Age: r.Age, WaitsFor: r.Reason, Stack: stack}
	}
	return fibers
}

// Dump writes [Loop.Fibers] as text.
func (l *Loop) Dump(w io.Writer) error {
	var b strings.Builder
	for _, f := range l.Fibers() {
		fmt.Fprintf(&b, "fiber %q", f.Name)
		if f.Method != "" {
			fmt.Fprintf(&b, " of %s", f.Method)
		}
		if f.Priority != 0 {
			fmt.Fprintf(&b, ", priority %d", f.Priority)
		}
		fmt.Fprintf(&b, ", age %v, ", f.Age.Round(time.Millisecond))
		if f.WaitsFor == "" {
			b.WriteString("has the turn\n")
		} else {
			fmt.Fprintf(&b, "waits for %s\n", f.WaitsFor)
		}
		for line := range strings.Lines(f.Stack) {
			b.WriteString("    " + line)
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}
