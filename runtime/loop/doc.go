// Package loop is a single-threaded event loop whose tasks, called fibers, are
// written as straight-line code.
//
// One fiber of a loop runs at a time, and it gives way only where it waits: in
// a sync stub, [Blocking], [Yield], [Pull], [Scope.Wait], or a wait of this
// package that takes a context. State that only one loop's fibers touch needs no
// locks, though it may change across a wait.
//
// Fibers start in a [Scope], talk over a [Chan] with [Select], and coordinate with
// [Mutex], [Cond], [Semaphore] and [WaitGroup]. A [Timer] can be reset. [Var] and
// [Observable] are dataflow variables, [Derive] computes one from others, and [Then],
// [All] and [Any] combine futures.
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
//
// # Errors and fairness
//
// A wait that fails has had no effect. If an item, a lock, a permit or a signal arrives
// at the moment that the context ends, the wait succeeds, so nothing is lost or
// repeated. Waiters are served oldest first, and a newcomer cannot overtake them.
//
// With a context that has already ended, sends, receives, [Select], [Timer.Wait], Lock and
// Acquire fail even if they would not have to wait. Await and [WaitGroup.Wait] still return
// an outcome that is already there.
//
// A panic in a fiber is logged. Like [runtime.Goexit], it ends only that fiber.
//
// # Channels and Select
//
// [Select] picks at random among the cases that are ready. In the simulator, sim.Run
// picks by its seed and sim.Explore tries each. A nil channel or a zero [Case] is never
// ready. A case that is not chosen has neither received nor sent anything.
//
// Send and Recv allocate nothing once a [Chan] is in use. Neither does a Select over
// Chans, if its cases are built once and reused.
//
// A wait on Go channels borrows a goroutine, so a Chan is faster between fibers. In the
// simulator such a wait repeats with the seed if simulated code is at the channel's
// other end, but it keeps sim.Explore from finishing.
//
// To give [All] or [Any] futures of different kinds, pass a slice of [Awaitable].
//
// # Priorities
//
// On a loop made with [ByPriority], a fiber inherits the priority of the fiber that
// starts it. Handlers, callbacks and fibers that a goroutine starts have priority 0. A
// running fiber is never interrupted, and busy fibers of a high priority starve the
// lower ones.
//
// # Dumps
//
// [Loop.Fibers] and [Loop.Dump] pause the program, as [runtime.Stack] does.
//
// # Misuse
//
//   - Sending on a closed channel returns [ErrChanClosed], even for a Go channel. The
//     race detector still reports a Go channel that is closed during a send.
//   - Closing a Chan twice does nothing.
//   - Binding a [Var] twice returns [ErrBound], and the first value stays.
//   - Unlock or [Cond.Wait] without the lock, Release without a permit, and a negative
//     WaitGroup count all panic, and leave the state unchanged.
//   - A panic or a Goexit in a scope's fiber cancels the scope. [Scope.Wait] returns it
//     as an error, with the stack if it was a panic.
//   - Select panics if it has two [Default] cases, or waits on more than 65,535 Go
//     channels.
//   - A panic in the function given to [Then] fails the future. One in the function given
//     to [Derive] reaches the reader, who also panics if the variable depends on itself.
//   - A fiber that calls Wait or Close on its own scope waits for ever. It should call
//     Cancel.
package loop
