// Package stacks reads the stacks of all goroutines.
package stacks

import (
	"iter"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// All returns every goroutine's stack, by its number. It stops the world.
func All() map[int64]string {
	dump := make([]byte, max(256<<10, runtime.NumGoroutine()<<11))
	for n := runtime.Stack(dump, true); ; n = runtime.Stack(dump, true) {
		if n < len(dump) {
			dump = dump[:n]
			break
		}
		dump = make([]byte, 4*len(dump))
	}
	stacks := map[int64]string{}
	for stack := range strings.SplitSeq(string(dump), "\n\n") {
		number, _, _ := strings.Cut(strings.TrimPrefix(stack, "goroutine "), " ")
		if id, err := strconv.ParseInt(number, 10, 64); err == nil {
			stacks[id] = stack
		}
	}
	return stacks
}

// Module starts the name of each of this module's functions.
const Module = "github.com/rpcgen/rpcgen/"

// A Frame is one call on a stack.
type Frame struct {
	// Function has its package's path.
	Function string
	// Place is a file and a line.
	Place string
	// Creator marks the call that started the goroutine.
	Creator bool
}

// Name is Function with its package's name only.
func (f Frame) Name() string { return f.Function[strings.LastIndexByte(f.Function, '/')+1:] }

// In reports whether the function's full name has one of the prefixes.
func (f Frame) In(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
}

// core lists the packages that a call passes through.
var core = []string{
	"internal/sched", "internal/frame", "internal/status", "internal/buffer", "internal/compress", "internal/metadata", "internal/mux",
	"internal/desc", "internal/detour", "internal/dial", "internal/export", "internal/handlerctx", "internal/intercept", "internal/ledger", "internal/limits", "internal/observe",
	"internal/stream", "internal/watch", "internal/engine", "internal/call", "internal/group", "internal/catalog", "runtime/stub",
}

func wrapCore(prefix, suffix string) (wrapped []string) {
	for _, pkg := range core {
		wrapped = append(wrapped, prefix+pkg+suffix)
	}
	return wrapped
}

var machinery = append(wrapCore(Module, "."),
	"runtime.", "sync/atomic.", "runtime/debug.", "iter.", "internal/", "testing.", "testing/synctest.",
	Module+"internal/stacks.", Module+"runtime/sim.", "os.runtime_", "sync.sim", "sync.(*Mutex).real", "sync.(*RWMutex).real",
)

// machineryFolders give away our closures when they are inlined into a function of
// another package, and named after it. A user's module may have folders of the same names.
var machineryFolders = func() []string {
	_, file, _, _ := runtime.Caller(0)
	return wrapCore(strings.TrimSuffix(file, "internal/stacks/stacks.go"), "/")
}()

func (f Frame) isMachinery() bool {
	return f.In(machinery...) || f.Function == "panic" || f.isGenerated() && f.isClosure() ||
		slices.ContainsFunc(machineryFolders, func(folder string) bool { return strings.HasPrefix(f.Place, folder) })
}

func (f Frame) isGenerated() bool { return strings.Contains(f.Place, ".rpc.go:") }

var closureName = regexp.MustCompile(`\.(func)?\d+(-range\d+)*$`)

func (f Frame) isClosure() bool { return closureName.MatchString(f.Function) }

// String is one line.
func (f Frame) String() string { return f.Name() + "  " + f.Place + "\n" }

// FromProfile returns the frames, as Frames chooses them, of one stack of a goroutine profile in text.
func FromProfile(stack string) string {
	var b strings.Builder
	for line := range strings.Lines(stack) {
		// A frame's line has "#", an address, a function with an offset, and a place.
		if cells := strings.FieldsFunc(line, func(r rune) bool { return r == '\t' || r == '\n' }); len(cells) == 4 {
			function, _, _ := strings.Cut(cells[2], "+0x")
			if f := (Frame{Function: function, Place: cells[3]}); !f.isMachinery() {
				b.WriteString(f.String())
			}
		}
	}
	return b.String()
}

// Frames yields the frames that are not Go's machinery or ours, innermost first.
func Frames(stack string) iter.Seq[Frame] {
	return func(yield func(Frame) bool) {
		lines := strings.Split(strings.TrimSpace(stack), "\n")
		for i := 1; i+1 < len(lines); i++ {
			if !strings.HasPrefix(lines[i+1], "\t") {
				continue
			}
			var f Frame
			if f.Function, f.Creator = strings.CutPrefix(lines[i], "created by "); f.Creator {
				f.Function, _, _ = strings.Cut(f.Function, " ")
			} else {
				f.Function = f.Function[:max(strings.LastIndexByte(f.Function, '('), 0)]
			}
			f.Place, _, _ = strings.Cut(strings.TrimSpace(lines[i+1]), " +0x")
			if !f.isMachinery() && !yield(f) {
				return
			}
		}
	}
}

// Describe names a stack after its outermost function, and gives a line for each of its Frames.
// If the stack is a handler's and that function has no name of its own, the name is method.
func Describe(stack, method string) (name, lines string) {
	var (
		b         strings.Builder
		outermost Frame
	)
	for f := range Frames(stack) {
		if f.Creator {
			continue
		}
		b.WriteString(f.String())
		if outermost.Function == "" || !f.In(Module+"runtime/loop.") && !f.isGenerated() {
			outermost = f
		}
	}
	if (outermost.Function == "" || outermost.isClosure()) && strings.Contains(stack, Module+"internal/engine.(*Inbound).serve(") {
		return method, b.String()
	}
	return outermost.Name(), b.String()
}
