package rpcvet

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"
)

var onlyLooks = names("", rpcPath+".Future.{Ready} "+loopPath+`.Future.{Ready}
	fmt.{Print,Printf,Println,Sprint,Sprintf,Sprintln,Fprint,Fprintf,Fprintln} log.{Print,Printf,Println}`)

func reportDroppedFutures(pass *analysis.Pass, functions []*ssa.Function, ignored ignoredLines) {
	for _, f := range functions {
		for _, call := range instructions[ssa.CallInstruction](f) {
			if !dropsFuture(call) || ignored.has(pass.Fset.Position(call.Pos())) {
				continue
			}
			pass.Report(analysis.Diagnostic{Pos: call.Pos(), Category: "future", Message: "nobody awaits the future of " + label(calleeName(call)) +
				", so its error is lost: call Await, or use an async stub or a one-way method"})
		}
	}
}

func calleeName(call ssa.CallInstruction) string {
	if callee := call.Common().StaticCallee(); callee != nil {
		return functionName(callee)
	}
	if call.Common().IsInvoke() {
		return objectName(call.Common().Method)
	}
	return "this call"
}

func isFuture(t types.Type) bool {
	name := typeName(t)
	return name == rpcPath+".Future" || name == loopPath+".Future"
}

func dropsFuture(call ssa.CallInstruction) bool {
	results := call.Common().Signature().Results()
	// Then is also called just for what its function does.
	if results.Len() == 0 || !isFuture(results.At(0).Type()) || calleeName(call) == loopPath+".Then" {
		return false
	}
	return call.Value() == nil || !mayBeAwaited(call.Value(), map[ssa.Value]bool{})
}

// mayBeAwaited follows a future through the function's variables, slices and maps.
// Once it leaves those, anyone may await it.
func mayBeAwaited(holder ssa.Value, seen map[ssa.Value]bool) bool {
	if seen[holder] {
		return false
	}
	seen[holder] = true
	storedIn := func(place ssa.Value) bool {
		if element, ok := place.(*ssa.IndexAddr); ok {
			place = element.X
		}
		if slice, ok := place.(*ssa.Slice); ok {
			place = slice.X
		}
		switch place.(type) {
		case *ssa.Alloc, *ssa.MakeSlice, *ssa.MakeMap:
			return mayBeAwaited(place, seen)
		}
		return true
	}
	return slices.ContainsFunc(*holder.Referrers(), func(use ssa.Instruction) bool {
		switch use := use.(type) {
		case *ssa.BinOp, *ssa.If:
			return false
		case *ssa.Extract:
			return use.Index == 0 && mayBeAwaited(use, seen)
		case *ssa.Store:
			return use.Val == holder && storedIn(use.Addr)
		case *ssa.MapUpdate:
			return use.Map != holder && storedIn(use.Map)
		case *ssa.Call:
			if builtin, ok := use.Call.Value.(*ssa.Builtin); ok {
				return builtin.Name() == "copy" || builtin.Name() == "append" && mayBeAwaited(use, seen)
			}
			return !onlyLooks[calleeName(use)]
		case *ssa.Phi, *ssa.Slice, *ssa.IndexAddr, *ssa.UnOp, *ssa.MakeInterface, *ssa.ChangeType:
			return mayBeAwaited(use.(ssa.Value), seen)
		}
		return true
	})
}
