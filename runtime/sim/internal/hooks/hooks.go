// Package hooks is the simulator's side of the overlay that "rpcgen test" lays over Go's runtime.
//
// With the overlay, a goroutine of a run that is started or woken stays parked until the simulator
// resumes it. The structures here have no names of their own, so that they are the same types as
// those in cmd/rpcgen/internal/overlay/added/runtime.
package hooks

import (
	"runtime"
	"unsafe"
)

// A Goroutine is the runtime's record of one, which it uses again once the goroutine has ended.
type Goroutine = unsafe.Pointer

// A Clock says how a machine's time differs from the run's, in nanoseconds.
type Clock = struct {
	Wall, Monotonic int64
	// From one of the run's times Until another, the monotonic clock gains one in Every, unless that is zero.
	From, Until, Every int64
	WallDrifts         bool // the wall clock has that gain too
}

// An Owner has the goroutines and timers that are started while it is the current one.
type Owner = struct {
	Clock *Clock
	// The states of math/rand and crypto/rand, of the same inside a sync.Once, and of select and timers.
	Random, Lazy, Order uint64
	Value               any
}

// A Verdict tells a goroutine what to do about an operation.
type Verdict = uint8

// The verdicts.
const (
	Proceed Verdict = iota
	Skip
	Stop // park, and ask again when resumed
)

// An operation on a lock is one of the three kinds, alone to take it or with Try or Release.
const (
	Mutex uint8 = iota
	Write
	Read

	Try     uint8 = 4
	Release uint8 = 8
)

// Hooks are what the runtime asks the simulator. All but Died must not wait, and call no other hook.
// A pc is where the operation was called, or zero if the goroutine must not be preempted.
type Hooks = struct {
	Lock    func(g, lock unsafe.Pointer, op uint8, pc uintptr) uint8
	Channel func(g unsafe.Pointer, pc uintptr) uint8
	// Atomic comes before a method of an atomic type or a sync.Map. After a Skip, it need not be asked about that pc again.
	Atomic func(g, variable unsafe.Pointer, pc uintptr) uint8
	// Died is told of a panic that nothing has recovered, or of the code given to os.Exit. The goroutine then ends.
	Died      func(cause any, exit bool)
	Machinery func(pc uintptr) bool
	// MapStart says where a loop over a map starts.
	MapStart func(pc uintptr) uint64
	// MapAssign is told of each key whose hash depends on an address. MapOrder puts such keys in order, by their indexes.
	MapAssign func(hash uintptr)
	MapOrder  func(hashes []uintptr) []int
}

// A Runtime is one run's part of Go's runtime.
type Runtime interface {
	SetOwner(*Owner)
	// Woken returns the goroutine that has been ready longest, or nil. A new one has its function's entry.
	Woken() (g Goroutine, owner any, entry uintptr)
	AnyWoken() bool
	// Resume runs g until it waits or ends.
	Resume(g Goroutine)
	// End makes g call runtime.Goexit where it waits.
	End(g Goroutine)
	// Goroutines visits those that have an owner, except for coroutines that have yielded and those that have resumed one.
	Goroutines(visit func(g Goroutine, id int64, owner any))

	// Now is the run's time, in nanoseconds of Unix time.
	Now() int64
	// Advance lets d pass, or less if a timer wakes a goroutine.
	Advance(d int64)
	HasTimers() bool
	// Shorten returns how long the run takes for d to pass on a clock.
	Shorten(c *Clock, d int64) int64

	// Probe says whether the simulator's own goroutine asks Hooks.Lock too.
	Probe(on bool)
	// Publish tells the race detector that all goroutines go on after what the caller has done.
	Publish()
	// Global reports whether p points into a package's variable, or into what its initialization made.
	Global(p unsafe.Pointer) bool
}

// overlay is nil under plain go test.
var overlay, _ = any((*runtime.Func)(nil)).(interface {
	PrepareSimulation()
	Simulate(name string, hooks Hooks, owner *Owner) any
	SimulatedOwner() any
})

func init() {
	if Present() {
		overlay.PrepareSimulation()
	}
}

// Present reports whether the program was built with the overlay. The functions below need that.
func Present() bool { return overlay != nil }

// Attach takes over the goroutines that the caller's bubble starts from now on. Their stack traces show the name.
func Attach(name string, hooks Hooks, first *Owner) Runtime {
	return overlay.Simulate(name, hooks, first).(Runtime)
}

// CurrentOwner returns the current owner's Value, or nil outside a run.
func CurrentOwner() any { return overlay.SimulatedOwner() }
