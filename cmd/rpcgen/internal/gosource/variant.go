package gosource

import (
	"cmp"
	"context"
	"fmt"
	"go/build/constraint"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// maxPlatforms bounds the builds of one package that are examined.
const maxPlatforms = 64

// A variant is a package as it is built on one platform.
type variant struct {
	*source
	importer *importer
	pkg      *types.Package
	faults   []types.Error
	overrides
}

// An output is a file to generate: the declarations that exist under one constraint.
type output struct {
	constraint constraint.Expr
	variant    *variant // one of the builds that satisfy the constraint, which all have the same declarations
	roots      []*declaration
}

// A planner finds the builds of a package that differ in what is sent, so that
// the output is the same whichever of them rpcgen runs on.
type planner struct {
	*source
	host      platform
	platforms []platform
	outputs   map[string]*output
	planned   map[*declaration]bool
}

func (l *loader) model(ctx context.Context, s *source) (*idl.Package, error) {
	p := &idl.Package{Name: s.name, Path: s.path, Dir: s.dir, SchemaName: s.schemaName}
	p.Declared, p.Imported = s.names()
	if len(s.roots) == 0 || s.unparsed {
		return p, nil
	}
	plan := planner{source: s, host: l.host, outputs: map[string]*output{}, planned: map[*declaration]bool{}}
	plan.want(l.host, nil)
	for _, root := range s.roots {
		if !plan.want(l.host, root.file.constraint) {
			s.errorf(root.name.Pos(), "no build includes %s, under the constraint %s; change the constraint or remove //rpcgen:%s",
				root.name.Name, root.file.constraint, root.verb)
		}
	}
	for i := 0; i != len(plan.platforms); i++ { // the list grows
		if i == maxPlatforms {
			s.errorf(s.roots[0].name.Pos(), "what package %s sends depends on more than %d combinations of build tags; declare the types that it sends in files without constraints", s.name, maxPlatforms)
			return p, nil
		}
		v := &variant{source: s, importer: l.importer(plan.platforms[i])}
		files := s.filesFor(plan.platforms[i])
		if err := v.importer.list(ctx, gotool.Imports(files...)); err != nil {
			return nil, err
		}
		v.pkg, v.faults = v.importer.check(s.path, s.name, files, nil)
		v.resolveOverrides()
		plan.add(v)
	}
	p.Files = plan.files()
	return p, nil
}

// want queues a platform near from on which expr holds, and reports whether there is one.
func (p *planner) want(from platform, expr constraint.Expr) bool {
	found, ok := from.satisfying(expr)
	if ok && !slices.ContainsFunc(p.platforms, func(q platform) bool { return q.String() == found.String() }) {
		p.platforms = append(p.platforms, found)
	}
	return ok
}

// add puts each root that v has in the output for the constraints of all that it uses.
func (p *planner) add(v *variant) {
	here := v.importer.platform
	roots := slices.DeleteFunc(slices.Clone(p.roots), func(root *declaration) bool { return !here.satisfies(root.file.constraint) })
	constrained := slices.DeleteFunc(slices.Clone(p.source.files), func(f *file) bool { return f.constraint == nil || f.test })
	if len(constrained) > 0 {
		all := usageOf(v, roots...)
		constrained = slices.DeleteFunc(constrained, func(f *file) bool { return !all.needs(f) && !all.changesWith(f) })
	}
	for _, root := range roots {
		expr := root.file.constraint
		if len(constrained) > 0 {
			used := usageOf(v, root)
			if used.undefined && p.planned[root] {
				continue // the package does not build here at all
			}
			for _, f := range constrained {
				expr = and(expr, p.demand(here, root, f, used))
			}
		}
		p.planned[root] = true
		out := p.outputs[constraintText(expr)]
		if out == nil {
			out = &output{constraint: expr, variant: v}
			p.outputs[constraintText(expr)] = out
		}
		if !slices.Contains(out.roots, root) {
			out.roots = append(out.roots, root)
		}
	}
}

// demand returns the constraint that f adds to root. It also queues the build that
// has f if this one lacks it, or the reverse, if root could differ there.
func (p *planner) demand(here platform, root *declaration, f *file, used usage) constraint.Expr {
	holds := f.constraint
	if !here.satisfies(holds) {
		holds = not(holds)
	}
	switch {
	case used.changesWith(f):
		p.want(here, and(root.file.constraint, not(holds)))
		return holds
	case used.needs(f) && holds == f.constraint:
		return holds
	case used.needs(f):
		p.want(here, and(root.file.constraint, f.constraint))
	}
	return nil
}

// A usage is what marked declarations depend on in their own package.
type usage struct {
	names     map[string]bool
	seals     map[string]bool // the methods that seal their unions
	sealed    map[string]bool // the types that have those methods
	asBytes   map[string]bool // the types that travel as bytes or text, whose JSON and gob methods matter too
	undefined bool
}

func usageOf(v *variant, roots ...*declaration) usage {
	b := newBuilder(v, new(idl.Diagnostics))
	for _, root := range roots {
		b.declaration(root, new(idl.File))
	}
	used := b.used
	for queue := slices.Collect(maps.Keys(used.names)); len(queue) > 0; queue = queue[1:] {
		for _, f := range v.files {
			for _, name := range f.standsOn[queue[0]] {
				if !used.names[name] {
					used.names[name], queue = true, append(queue, name)
				}
			}
		}
	}
	return used
}

// needs reports whether f declares something that is used.
func (u usage) needs(f *file) bool {
	for name := range f.declares {
		if u.names[name] {
			return true
		}
	}
	return false
}

// changesWith reports whether f adds a union member or a marshaler: something
// that the package builds with or without, and that changes what is sent.
func (u usage) changesWith(f *file) bool {
	for method, receivers := range f.methods {
		changes := func(receiver string) bool {
			matters := u.names[receiver] && inPairs(marshalerPairs, method) || u.asBytes[receiver] && inPairs(lastResortPairs, method)
			return matters && !f.declares[receiver].IsValid()
		}
		if u.seals[method] || slices.ContainsFunc(receivers, changes) {
			return true
		}
	}
	for name := range f.embeds {
		if u.sealed[name] {
			return true
		}
	}
	return false
}

func (p *planner) files() []*idl.File {
	var files []*idl.File
	var proposals []proposal
	var generated []generatedName
	fileNames := schema.Names{}
	for _, key := range slices.Sorted(maps.Keys(p.outputs)) {
		out := p.outputs[key]
		f := &idl.File{Constraint: key}
		base := strings.TrimSuffix(outputName(p.name, out.constraint), outputSuffix)
		f.Name = fileNames.Claim(base) + outputSuffix
		b := newBuilder(out.variant, &p.diagnostics)
		slices.SortStableFunc(out.roots, func(a, b *declaration) int { return cmp.Compare(a.name.Pos(), b.name.Pos()) })
		for _, root := range out.roots {
			b.declaration(root, f)
		}
		proposals = append(proposals, b.proposals...)
		for _, name := range b.generated {
			name.constraint = out.constraint
			generated = append(generated, name)
		}
		if len(f.Services)+len(f.Errors)+len(f.Codecs) > 0 {
			files = append(files, f)
		}
	}
	p.checkGenerated(generated)
	nameMessages(files, proposals)
	return files
}

// A generatedName is a name that must be free in the Go package or in the schema.
type generatedName struct {
	name, purpose string
	owner         *declaration
	constraint    constraint.Expr
}

func (p *planner) checkGenerated(generated []generatedName) {
	together := func(a, b constraint.Expr) bool {
		_, ok := p.host.satisfying(and(a, b))
		return ok
	}
	earlier := map[string][]generatedName{}
	for _, g := range generated {
		purpose := fmt.Sprintf("%s %s", g.purpose, g.owner.name.Name)
		for _, f := range p.source.files {
			if pos, ok := f.declares[g.name]; ok && together(f.constraint, g.constraint) {
				p.errorf(pos, "%s is a name that rpcgen generates for %s; rename one of the two", g.name, purpose)
			}
		}
		for _, e := range earlier[g.name] {
			if together(e.constraint, g.constraint) {
				p.errorf(g.owner.name.Pos(), "%s would be generated both for %s and for %s %s; rename one of them",
					g.name, purpose, e.purpose, e.owner.name.Name)
			}
		}
		earlier[g.name] = append(earlier[g.name], g)
	}
}
