package sched

// A Source is something outside package loop that its Select can wait for, such as a
// mailbox. Package cases makes a loop.Case of it. Select calls it with no lock held.
type Source interface {
	// Ready reports whether Try may succeed. After a Try that was not done, it must be
	// false until the source changes, or Select would spin.
	Ready() bool
	// Try takes what is there and calls the case's function. If it is not done, it has
	// taken nothing. If it is, Select returns its error.
	Try() (done bool, err error)
	// Notify has wake called when Ready may have become true, unless stop is called
	// first. Wake takes no lock, and may be called needlessly, repeatedly or late.
	// Select checks Ready afterwards, and calls stop exactly once. See Cond.Notify.
	Notify(wake func()) (stop func())
}

// An Interrupter is a Source that may know why its waiter's context has ended.
type Interrupter interface {
	// Interruption is what a Select fails with in place of its own error, unless it is nil.
	Interruption() error
}
