package hooks

import (
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
)

// A Site is a place in the code. It is the same whatever the compiler has inlined.
type Site struct {
	Function, File string
	Line           int
	// Machinery is Go's standard library, and rpcgen's runtime.
	Machinery bool
	// Dependency is a module that was downloaded or vendored.
	Dependency bool

	pc uintptr
}

var (
	sites sync.Map // by pc
	// recent saves most lookups, which every lock and channel would make.
	recent [4096]atomic.Pointer[Site]
)

// CallSite returns the place of a call that returns to pc. That of zero is machinery.
func CallSite(pc uintptr) *Site {
	cached := &recent[pc%uintptr(len(recent))]
	s := cached.Load()
	if s == nil || s.pc != pc {
		s = findSite(pc)
		cached.Store(s)
	}
	return s
}

func findSite(pc uintptr) *Site {
	if known, ok := sites.Load(pc); ok {
		return known.(*Site)
	}
	s := &Site{Machinery: true, pc: pc}
	if f := runtime.FuncForPC(pc - 1); f != nil {
		s.Function = f.Name()
		s.File, s.Line = f.FileLine(pc - 1)
		s.Machinery = isStandard(s.File) || isOurs(s.File)
		s.Dependency = dependencyPath.MatchString(s.File)
	}
	sites.Store(pc, s)
	return s
}

// dependencyPath asks for a version or a domain, because the user's own folder may be named vendor or me@vm.
var dependencyPath = regexp.MustCompile(`@v\d+\.\d+\.\d+|/vendor/[^/]+\.[^/]+/`)

// EntrySite returns the place where a function starts.
func EntrySite(entry uintptr) *Site { return CallSite(entry + 1) }

var ours, standard, mainModule = func() (string, string, string) {
	pcs := make([]uintptr, 2)
	runtime.Callers(0, pcs)
	frames := runtime.CallersFrames(pcs)
	callers, _ := frames.Next()
	here, _ := frames.Next()
	module := "command-line-arguments"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path != "" {
		module = info.Main.Path
	}
	return strings.TrimSuffix(here.File, "runtime/sim/internal/hooks/site.go"), strings.TrimSuffix(callers.File, "runtime/extern.go"), module
}()

func isStandard(file string) bool {
	if standard != "" {
		return strings.HasPrefix(file, standard)
	}
	// With -trimpath a file's path starts with its package's.
	first, _, _ := strings.Cut(file, "/")
	return !strings.Contains(first, ".") && !strings.HasPrefix(file, mainModule+"/")
}

func isOurs(file string) bool {
	path, inside := strings.CutPrefix(file, ours)
	return inside && !strings.HasSuffix(path, "_test.go") && (strings.HasPrefix(path, "runtime/") || strings.HasPrefix(path, "internal/"))
}
