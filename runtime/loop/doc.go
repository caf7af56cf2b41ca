// Package loop is a single-threaded event loop whose tasks, called fibers, are
// written as straight-line code.
//
// One fiber of a loop runs at a time, and it gives way only where it waits: in
// a sync stub, [Blocking], [Yield], [Pull], [Scope.Wait], or a wait of this
// package that takes a context. State that only one loop's fibers touch needs no
// locks, though it may change across a wait.
//
// Fibers start in a [Scope], talk over a [Chan] with [Select], and coordinate with
// [Mutex], [Cond], [Semaphore] and [WaitGroup]. [Var] and [Observable] are dataflow
// variables, and [Then], [All] and [Any] combine futures.
//
// Every wait also works on an ordinary goroutine, where it blocks just that
// goroutine. A wait ends early with its context's error, or with [ErrClosed]
// on a fiber whose loop is closed.
//
// Anything else that blocks (I/O, a Go channel, [sync.WaitGroup], a fiber's own
// [iter.Pull]) holds up the whole loop, and is logged with its stack after half
// a second. On Go channels use [RecvFrom] and [SendTo], or in a Select [OnRecvFrom]
// and [OnSendTo]. Put the rest inside [Blocking], along with code that needs
// [runtime.LockOSThread]: a fiber loses its thread lock when it gives way.
package loop
