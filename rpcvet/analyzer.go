package rpcvet

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"
)

// Analyzer finds code that stalls an event loop, futures that nobody awaits,
// goroutines that outlive the handler whose context they use, and leftovers of gRPC.
// It uses facts, so a driver must also run it on a package's dependencies.
// Its flag "tests" makes it check _test.go files too.
var Analyzer = &analysis.Analyzer{
	Name: "rpcvet",
	Doc: `find code that stalls an rpcgen event loop, or loses work

It reports a blocking call that a handler, callback or other fiber can reach, a
wait on a loop under a sync.Mutex or inside a sync.Once, a future that nobody
awaits, a handler's context in a goroutine that the handler does not wait for,
and a use of grpc-go that does nothing with rpcgen's own stubs.
The comment //rpcvet:ignore silences a line.`,
	FactTypes: []analysis.Fact{new(outlines)},
	Run:       run,
}

// Tests often hold up a loop or drop a future on purpose.
var checkTests bool

func init() { Analyzer.Flags.BoolVar(&checkTests, "tests", false, "check _test.go files too") }

func run(pass *analysis.Pass) (any, error) {
	known := importedOutlines(pass)
	usesLoops := pass.Pkg.Path() == loopPath || slices.ContainsFunc(known, func(o *outline) bool { return o.Path == loopPath })
	if !usesLoops && isStandard(pass) {
		return nil, nil
	}
	isLibrary := !usesLoops && pass.Module != nil && pass.Module.Version != ""
	if isLibrary && observers.MatchString(pass.Pkg.Path()) {
		pass.ExportPackageFact(&outlines{known})
		return nil, nil
	}
	ignored := findIgnored(pass)
	functions := sourceFunctions(pass)
	own, builders := outlinePackage(pass, functions, ignored)
	if !isLibrary {
		traceContexts(builders, known)
	}
	switch {
	case usesLoops:
		for _, f := range own.Functions {
			f.UsesLoops = true
		}
		reportStalls(pass, newProgram(own, known))
		reportDroppedFutures(pass, functions, ignored)
	case isLibrary:
		own = summarizeLibrary(own, known)
	}
	if isRuntime(own.Path) {
		own = generatedPart(own)
	}
	pass.ExportPackageFact(&outlines{append(known, own)})
	return nil, nil
}

func importedOutlines(pass *analysis.Pass) (all []*outline) {
	for _, imported := range pass.Pkg.Imports() {
		var fact outlines
		if pass.ImportPackageFact(imported, &fact) {
			all = append(all, fact.Packages...)
		}
	}
	slices.SortStableFunc(all, func(a, b *outline) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(all, func(a, b *outline) bool { return a.Path == b.Path })
}

func isStandard(pass *analysis.Pass) bool {
	first, _, _ := strings.Cut(pass.Pkg.Path(), "/")
	return !strings.Contains(first, ".") && (pass.Module == nil || pass.Module.Path == "" || pass.Module.Path == "std")
}

// sourceFunctions builds SSA itself, because requiring buildssa would build it
// for the whole standard library too.
func sourceFunctions(pass *analysis.Pass) (all []*ssa.Function) {
	program := ssa.NewProgram(pass.Fset, 0)
	program.SetNoReturn(func(f *types.Func) bool { return f.Pkg() != nil && neverReturns[objectName(f)] })
	for _, imported := range pass.Pkg.Imports() {
		program.CreatePackage(imported, nil, nil, true)
	}
	pkg := program.CreatePackage(pass.Pkg, pass.Files, pass.TypesInfo, false)
	pkg.Build()

	declared := []*ssa.Function{pkg.Func("init")}
	for _, object := range pass.TypesInfo.Defs {
		if f, ok := object.(*types.Func); ok && program.FuncValue(f) != nil {
			declared = append(declared, program.FuncValue(f))
		}
	}
	slices.SortFunc(declared, func(a, b *ssa.Function) int {
		p, q := pass.Fset.Position(a.Pos()), pass.Fset.Position(b.Pos())
		if p.Filename != q.Filename {
			return strings.Compare(p.Filename, q.Filename)
		}
		return p.Offset - q.Offset
	})
	var add func([]*ssa.Function)
	add = func(functions []*ssa.Function) {
		for _, f := range functions {
			if len(f.Blocks) > 0 && (checkTests || !strings.HasSuffix(pass.Fset.Position(f.Pos()).Filename, "_test.go")) {
				all = append(all, f)
				add(f.AnonFuncs)
			}
		}
	}
	add(declared)
	return all
}
