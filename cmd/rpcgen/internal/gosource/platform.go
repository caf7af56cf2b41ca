package gosource

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/build/constraint"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
)

// A platform is one way to build a package.
type platform struct {
	os, arch string
	cgo      bool
	tags     []string
	fixed    []string // the tags that the toolchain sets
}

func (p platform) String() string {
	return fmt.Sprint(p.os, "/", p.arch, " ", p.cgo, slices.Sorted(slices.Values(p.tags)))
}

// matches asks go/build, which alone knows the names of platforms and which imply which.
func (p platform) matches(fileName, text string) bool {
	context := build.Context{GOOS: p.os, GOARCH: p.arch, CgoEnabled: p.cgo, Compiler: "gc", BuildTags: p.tags, ReleaseTags: p.fixed}
	return gotool.Builds(context, fileName, []byte(text+"\n\npackage p"))
}

func (p platform) satisfies(expr constraint.Expr) bool {
	return expr == nil || p.matches("p.go", "//go:build "+expr.String())
}

func isOS(word string) bool   { return !platform{arch: "amd64"}.matches("p_"+word+"_amd64.go", "") }
func isArch(word string) bool { return !isOS(word) && !platform{}.matches("p_"+word+".go", "") }

// satisfying returns a platform like p on which expr holds, if there is one.
func (p platform) satisfying(expr constraint.Expr) (platform, bool) {
	if p.satisfies(expr) {
		return p, true
	}
	systems := []string{p.os}
	arches := []string{p.arch}
	var free []string
	for _, tag := range tagsOf(expr) {
		switch {
		case !strings.Contains(tag, "_") && isOS(tag):
			systems = append(systems, tag)
		case !strings.Contains(tag, "_") && isArch(tag):
			arches = append(arches, tag)
		case tag != "ignore" && tag != "unix" && tag != "gc" && !slices.Contains(p.fixed, tag):
			free = append(free, tag)
		}
	}
	const maxFree = 10
	free = free[:min(len(free), maxFree)]
	for _, os := range append(systems, "linux", "darwin", "windows", "freebsd", "plan9") {
		for _, arch := range append(arches, "amd64", "arm64", "386", "riscv64") {
			for flips := range 1 << len(free) {
				q := p.on(os, arch)
				for i, tag := range free {
					if flips>>i&1 == 1 {
						q = q.flip(tag)
					}
				}
				if q.satisfies(expr) {
					return q, true
				}
			}
		}
	}
	return p, false
}

// on moves p to another system, and keeps together the pairs that exist only together.
func (p platform) on(os, arch string) platform {
	switch {
	case os == "js" || os == "wasip1":
		arch = "wasm"
	case os == "aix":
		arch = "ppc64"
	case arch == "wasm":
		os = "js"
	}
	p.os, p.arch = os, arch
	return p
}

func (p platform) flip(tag string) platform {
	if tag == "cgo" {
		p.cgo = !p.cgo
	} else if i := slices.Index(p.tags, tag); i >= 0 {
		p.tags = slices.Delete(slices.Clone(p.tags), i, i+1)
	} else {
		p.tags = append(slices.Clone(p.tags), tag)
	}
	return p
}

func tagsOf(expr constraint.Expr) []string {
	var tags []string
	if expr != nil {
		expr.Eval(func(tag string) bool { // Eval does not short-circuit
			tags = append(tags, tag)
			return false
		})
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func mentions(expr constraint.Expr, tag string) bool { return slices.Contains(tagsOf(expr), tag) }

// constraintOf gathers what a file's name, its //go:build line and its use of cgo demand.
func constraintOf(name string, syntax *ast.File) (constraint.Expr, error) {
	var modern, legacy []constraint.Expr
	for _, group := range syntax.Comments {
		if group.Pos() > syntax.Package {
			break
		}
		for _, c := range group.List {
			expr, err := constraint.Parse(c.Text)
			switch {
			case constraint.IsGoBuild(c.Text) && err != nil:
				return nil, fmt.Errorf("bad //go:build line: %w", err)
			case constraint.IsGoBuild(c.Text):
				modern = append(modern, expr)
			case err == nil && group != syntax.Doc:
				legacy = append(legacy, expr)
			}
		}
	}
	if modern == nil {
		modern = legacy
	}
	if slices.Contains(gotool.Imports(syntax), "C") {
		modern = append(modern, &constraint.TagExpr{Tag: "cgo"})
	}
	return and(append(modern, suffixConstraint(filepath.Base(name)))...), nil
}

func suffixConstraint(name string) constraint.Expr {
	name, _, _ = strings.Cut(name, ".")
	words := strings.Split(strings.TrimSuffix(name, "_test"), "_")[1:]
	var exprs []constraint.Expr
	for _, is := range []func(string) bool{isArch, isOS} {
		if last := len(words) - 1; last >= 0 && is(words[last]) {
			exprs = append(exprs, &constraint.TagExpr{Tag: words[last]})
			words = words[:last]
		}
	}
	return and(exprs...)
}

// and joins constraints in a fixed order and without repeats. Nil stands for none.
func and(exprs ...constraint.Expr) constraint.Expr {
	var terms []constraint.Expr
	for i := 0; i < len(exprs); i++ {
		if both, ok := exprs[i].(*constraint.AndExpr); ok {
			exprs = append(slices.Clip(exprs), both.X, both.Y)
		} else if exprs[i] != nil {
			terms = append(terms, exprs[i])
		}
	}
	slices.SortFunc(terms, func(a, b constraint.Expr) int { return strings.Compare(a.String(), b.String()) })
	var all constraint.Expr
	for i, term := range terms {
		if i == 0 {
			all = term
		} else if term.String() != terms[i-1].String() {
			all = &constraint.AndExpr{X: all, Y: term}
		}
	}
	return all
}

func not(expr constraint.Expr) constraint.Expr {
	if negated, ok := expr.(*constraint.NotExpr); ok {
		return negated.X
	}
	return &constraint.NotExpr{X: expr}
}

func constraintText(expr constraint.Expr) string {
	if expr == nil {
		return ""
	}
	return expr.String()
}
