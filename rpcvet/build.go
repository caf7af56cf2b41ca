package rpcvet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"
)

// A builder outlines one function.
type builder struct {
	*function
	source  *ssa.Function
	parent  *builder
	fset    *token.FileSet
	ignored ignoredLines
	ids     map[ssa.Value]valueID
	steps   map[ssa.Instruction]int
}

func outlinePackage(pass *analysis.Pass, functions []*ssa.Function, ignored ignoredLines) (_ *outline, all []*builder) {
	generated := map[*token.File]bool{}
	for _, file := range pass.Files {
		generated[pass.Fset.File(file.Pos())] = ast.IsGenerated(file) && slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
			return spec.Path.Value == `"`+stubPath+`"`
		})
	}
	o := &outline{Path: pass.Pkg.Path(), Promoted: promotions(pass), Embedded: embeddings(pass, ignored)}
	builders := map[*ssa.Function]*builder{}
	for _, source := range functions {
		name := functionName(source)
		b := &builder{
			function: &function{
				Name: name, Label: label(name), Values: make([]value, 1),
				Generated:    generated[pass.Fset.File(source.Pos())],
				RangeBody:    source.Synthetic == "range-over-func yield",
				takesContext: takesContext(source.Signature),
			},
			source: source, parent: builders[source.Parent()], fset: pass.Fset, ignored: ignored,
			ids: map[ssa.Value]valueID{}, steps: map[ssa.Instruction]int{},
		}
		builders[source] = b
		b.build()
		o.Functions = append(o.Functions, b.function)
		all = append(all, b)
	}
	return o, all
}

func promotions(pass *analysis.Pass) (all []promotion) {
	for _, file := range pass.Files {
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok || pass.TypesInfo.Defs[spec.Name] == nil {
				continue
			}
			t := pass.TypesInfo.Defs[spec.Name].Type()
			fields, ok := t.Underlying().(*types.Struct)
			if !ok {
				continue
			}
			for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
				if path := method.Index(); len(path) > 1 {
					all = append(all, promotion{typeName(t) + "." + method.Obj().Name(), fieldName(t, path[0]), typeName(fields.Field(path[0]).Type())})
				}
			}
		}
	}
	return all
}

func (b *builder) build() {
	if b.parent != nil {
		b.Parent = b.parent.Name
		b.Closure = valueID(max(0, slices.IndexFunc(b.parent.Values, func(v value) bool { return v.Kind == funcValue && v.Name == b.Name })))
	}
	for _, param := range b.source.Params {
		b.Params = append(b.Params, b.id(param))
	}
	if b.Generated && len(b.source.Params) == 4 && typeName(b.source.Params[2].Type()) == modeType {
		if service, ok := b.source.Params[1].Type().Underlying().(*types.Interface); ok {
			for method := range service.Methods() {
				b.Serves = append(b.Serves, method.Name())
			}
			return
		}
	}
	b.Results = make([][]valueID, b.source.Signature.Results().Len())
	placed := map[*ssa.BasicBlock]int{}
	for i, source := range reversePostorder(b.source) {
		next := block{First: len(b.Steps)}
		for _, before := range source.Preds {
			if index, ok := placed[before]; ok {
				next.After = append(next.After, index)
			}
		}
		for _, instruction := range source.Instrs {
			b.addStep(instruction)
		}
		_, next.Returns = source.Instrs[len(source.Instrs)-1].(*ssa.Return)
		next.End = len(b.Steps)
		b.Blocks = append(b.Blocks, next)
		placed[source] = i
	}
	// Values come second, since one may be the result of any step.
	for _, instruction := range instructions[ssa.Instruction](b.source) {
		b.addFlow(instruction)
	}
}

func reversePostorder(f *ssa.Function) (order []*ssa.BasicBlock) {
	seen := make([]bool, len(f.Blocks))
	var visit func(*ssa.BasicBlock)
	visit = func(b *ssa.BasicBlock) {
		if seen[b.Index] {
			return
		}
		seen[b.Index] = true
		for _, next := range slices.Backward(b.Succs) {
			visit(next)
		}
		order = append(order, b)
	}
	visit(f.Blocks[0])
	slices.Reverse(order)
	return order
}

func (b *builder) addStep(instruction ssa.Instruction) {
	s := step{pos: instruction.Pos()}
	switch in := instruction.(type) {
	case ssa.CallInstruction:
		if _, builtin := in.Common().Value.(*ssa.Builtin); builtin {
			return
		}
		switch in.(type) {
		case *ssa.Go:
			s.Kind = goStep
		case *ssa.Defer:
			s.Kind = deferStep
		}
		if args := in.Common().Args; !s.pos.IsValid() && len(args) == 1 { // a range over a function
			if body, ok := args[0].(*ssa.MakeClosure); ok {
				s.pos = body.Fn.Pos()
			}
		}
	case *ssa.Send:
		if checksLength(in, in.Chan) {
			return
		}
		s.Kind, s.Repeats = sendStep, b.RangeBody || inLoop(in)
	case *ssa.UnOp:
		if in.Op != token.ARROW || isReady(in) {
			return
		}
		s.Kind = receiveStep
	case *ssa.Select:
		if !in.Blocking {
			return
		}
		s.Kind = selectStep
	default:
		return
	}
	if !s.pos.IsValid() {
		s.pos = b.source.Pos()
	}
	at := b.fset.Position(s.pos)
	s.Where, s.Ignored = where(at), b.ignored.has(at)
	b.steps[instruction] = len(b.Steps)
	b.Steps = append(b.Steps, s)
}

func where(at token.Position) string {
	return fmt.Sprintf("%s:%d", filepath.Base(at.Filename), at.Line)
}

func (b *builder) addFlow(instruction ssa.Instruction) {
	index, isStep := b.steps[instruction]
	switch in := instruction.(type) {
	case ssa.CallInstruction:
		if isStep {
			b.addCall(&b.Steps[index], in.Common())
		}
	case *ssa.Send:
		if isStep {
			b.Steps[index].Target = b.id(in.Chan)
		}
	case *ssa.Select:
		for _, state := range in.States {
			if isStep && state.Dir == types.SendOnly {
				b.Steps[index].Args = append(b.Steps[index].Args, b.id(state.Chan))
				b.Steps[index].Repeats = b.RangeBody || inLoop(in)
			}
		}
	case *ssa.Store:
		b.addStore(in.Addr, b.id(in.Val))
	case *ssa.MapUpdate:
		b.addStore(in.Map, b.id(in.Value))
	case *ssa.MakeClosure:
		b.id(in)
	case *ssa.Return:
		for i, result := range in.Results {
			b.Results[i] = append(b.Results[i], b.id(result))
		}
	}
}

func (b *builder) addCall(s *step, call *ssa.CallCommon) {
	for _, arg := range call.Args {
		s.Args = append(s.Args, b.id(arg))
	}
	if call.IsInvoke() {
		s.Target, s.Subject = b.add(b.method(call.Method, call.Value)), subject(call.Value)
		return
	}
	s.Target = b.id(call.Value)
	if len(call.Args) > 0 && slices.Contains(lockTypes, typeName(call.Args[0].Type())) {
		s.Subject = subject(call.Args[0])
	}
}

// addStore records that the place, or one of its elements, is given stored.
func (b *builder) addStore(place ssa.Value, stored valueID) {
	if stored == 0 {
		return
	}
	switch place := place.(type) {
	case *ssa.IndexAddr:
		b.addStore(place.X, stored)
	case *ssa.Slice:
		b.addStore(place.X, stored)
	case *ssa.UnOp:
		b.addStore(place.X, stored)
	case *ssa.Lookup:
		b.addStore(place.X, stored)
	case *ssa.FieldAddr:
		s := store{Name: fieldName(place.X.Type(), place.Field), Value: stored}
		if owner := b.id(place.X); b.Values[owner].Kind == objectValue {
			s.Object = owner
		}
		b.Stores = append(b.Stores, s)
	case *ssa.Global:
		b.Stores = append(b.Stores, store{Name: place.String(), Value: stored})
	case *ssa.FreeVar:
		if name := b.capturedName(place); name != "" {
			b.Stores = append(b.Stores, store{Name: name, Value: stored})
		}
	case *ssa.Alloc, *ssa.MakeMap, *ssa.MakeSlice:
		if id := b.id(place); id != 0 {
			b.Values[id].From = append(b.Values[id].From, stored)
		}
	}
}

// capturedName names the variable of an enclosing function that free refers to.
func (b *builder) capturedName(free *ssa.FreeVar) string {
	if b.Closure == 0 {
		return ""
	}
	captured := b.parent.Values[b.parent.Values[b.Closure].From[slices.Index(b.source.FreeVars, free)]]
	if captured.Kind == capturedValue {
		return b.parent.capturedName(b.parent.source.FreeVars[captured.Index])
	}
	return captured.Name
}
