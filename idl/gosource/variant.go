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
}

// An output is a file to generate: the declarations that exist under one constraint.
type output struct {
	constraint constraint.Expr
	variants   []*variant // for each root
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
	p := &idl.Package{Name: s.name, Path: s.path, Dir: s.dir}
	p.Declared, p.Imported = s.names()
	if len(s.roots) == 0 || s.unparsed {
		return p, nil
	}
	plan := planner{source: s, host: l.host, outputs: map[string]*output{}, planned: map[*declaration]bool{}}
	for _, root := range s.roots {
		if !plan.want(l.host, root.file.constraint) {
			s.errorf(root.name.Pos(), "no build includes %s, under the constraint %s; change the constraint or remove //rpcgen:%s",
				root.name.Name, root.file.constraint, root.verb)
		}
	}
	for i := 0; i < len(plan.platforms); i++ {
		if i == maxPlatforms {
			s.errorf(s.roots[0].name.Pos(), "what package %s sends depends on more than %d combinations of build tags; declare the types that it sends in files without constraints", s.name, maxPlatforms)
			return p, nil
		}
		v := &variant{source: s, importer: l.importer(plan.platforms[i])}
		files := s.filesFor(plan.platforms[i])
		if err := v.importer.list(ctx, importsOf(files)); err != nil {
			return nil, err
		}
		v.pkg, v.faults = v.importer.check(s.path, s.name, files, nil)
		for _, root := range s.roots {
			plan.place(v, root)
		}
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

// place puts root, as v has it, in the output for the constraints of all that it uses.
func (p *planner) place(v *variant, root *declaration) {
	here := v.importer.platform
	if !here.satisfies(root.file.constraint) {
		return
	}
	expr := root.file.constraint
	if slices.ContainsFunc(p.source.files, func(f *file) bool { return f.constraint != nil && !f.test }) {
		trial := newBuilder(v, new(idl.Diagnostics))
		trial.declaration(root, new(idl.File))
		if trial.undefined && p.planned[root] {
			return // the package does not build here at all
		}
		for _, f := range p.source.files {
			if f.constraint != nil && !f.test {
				expr = and(expr, p.demand(here, root, f, trial))
			}
		}
	}
	p.planned[root] = true
	out := p.outputs[constraintText(expr)]
	if out == nil {
		out = &output{constraint: expr}
		p.outputs[constraintText(expr)] = out
	}
	if !slices.Contains(out.roots, root) {
		out.roots, out.variants = append(out.roots, root), append(out.variants, v)
	}
}

// demand returns the constraint that f adds to root, and queues the builds where f is otherwise.
func (p *planner) demand(here platform, root *declaration, f *file, used *builder) constraint.Expr {
	declares := false
	for name := range used.localNames {
		declares = declares || f.declares[name].IsValid()
	}
	addsMember := false
	for name := range used.sealedMethods {
		addsMember = addsMember || f.methods[name]
	}
	included := here.satisfies(f.constraint)
	switch {
	case included && addsMember:
		p.want(here, and(root.file.constraint, not(f.constraint)))
		return f.constraint
	case included && declares:
		return f.constraint
	case !included && addsMember:
		p.want(here, and(root.file.constraint, f.constraint))
		return not(f.constraint)
	case !included && declares:
		p.want(here, and(root.file.constraint, f.constraint))
	}
	return nil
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
		// Any platform that satisfies the constraint sees the same declarations.
		b := newBuilder(out.variants[0], &p.diagnostics)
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
