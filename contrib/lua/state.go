package lua

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	glua "github.com/yuin/gopher-lua"
)

const (
	maxChunk  = 1 << 20
	maxOutput = 1 << 20 // what one chunk prints, and again what it returns or sends
	maxString = 16 << 20
	maxList   = 1 << 20
	maxCopied = 64 << 20 // what the arguments of a Go function, or of a sent chunk, grow to
	maxDepth  = 64       // of nested values
	maxCalls  = 2000
)

var (
	errTooDeep     = fmt.Errorf("the value holds itself, or is more than %d deep", maxDepth)
	errLongList    = fmt.Errorf("a list can have at most %d items", maxList)
	errLargeValues = fmt.Errorf("the values take more than %d MiB", maxOutput>>20)
	errLargeCopy   = fmt.Errorf("a copy of the values would take more than %d MiB", maxCopied>>20)
)

// Storing at a list's index n fills in the n places before it, in one instruction.
// The library has only this one setting for the whole process.
func init() { glua.MaxArrayIndex = min(glua.MaxArrayIndex, maxList+1) }

// newState returns an interpreter that can reach nothing outside itself.
func newState() (*glua.LState, *threads) {
	l := glua.NewState(glua.Options{SkipOpenLibs: true, CallStackSize: maxCalls, RegistrySize: 2048, RegistryMaxSize: 4 * maxList, RegistryGrowStep: 1 << 16})
	for _, open := range []glua.LGFunction{glua.OpenBase, glua.OpenTable, glua.OpenString, glua.OpenMath} {
		l.Push(l.NewFunction(open))
		l.Call(0, 0)
	}
	for _, name := range []string{"dofile", "load", "loadfile", "require", "module", "collectgarbage", "newproxy", "_printregs"} {
		l.SetGlobal(name, glua.LNil)
	}
	l.SetFuncs(l.GetGlobal("string").(*glua.LTable), boundedStrings)
	p := &threads{main: l}
	l.Register("pcall", p.pcall)
	l.Register("xpcall", p.xpcall)
	l.SetField(l.GetGlobal("math"), "huge", glua.LNumber(math.Inf(1)))
	toNumber := l.GetGlobal("tonumber").(*glua.LFunction).GFunction
	l.Register("tonumber", func(l *glua.LState) int {
		// The library's tonumber takes neither "1e3" nor an integer past 64 bits.
		if text, ok := l.Get(1).(glua.LString); ok && l.OptInt(2, 10) == 10 && !strings.ContainsAny(string(text), "nN_") {
			if n, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64); err == nil {
				return push(l, glua.LNumber(n))
			}
		}
		return toNumber(l)
	})
	l.Register("loadstring", loadString)
	l.Register(openParcelName, openParcel)
	unpack := l.GetGlobal("unpack").(*glua.LFunction).GFunction
	l.Register("unpack", func(l *glua.LState) int {
		checkCount(l, float64(l.OptInt(3, 0))-float64(l.OptInt(2, 1))+1)
		return unpack(l)
	})

	tables := l.GetGlobal("table")
	insert := l.GetField(tables, "insert").(*glua.LFunction).GFunction
	l.SetField(tables, "insert", l.NewFunction(func(l *glua.LState) int {
		if l.CheckTable(1).Len() >= maxList {
			raise(l, errLongList)
		}
		return insert(l)
	}))
	l.SetField(tables, "concat", l.NewFunction(concatList))
	return l, p
}

func checkCount(l *glua.LState, count float64) {
	if count > maxList {
		l.RaiseError("a function can return at most %d values", maxList)
	}
}

func push(l *glua.LState, values ...glua.LValue) int {
	for _, v := range values {
		l.Push(v)
	}
	return len(values)
}

// stack returns the values on the stack, from the index first on.
func stack(l *glua.LState, first int) (values []glua.LValue) {
	for i := first; i <= l.GetTop(); i++ {
		values = append(values, l.Get(i))
	}
	return values
}

// raise makes err, unless it is nil, a Lua error.
func raise(l *glua.LState, err error) {
	if err != nil {
		l.RaiseError("%v", err)
	}
}
