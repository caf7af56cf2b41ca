package gosource

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/rpcgen/rpcgen/idl"
)

// A builder turns the marked declarations of one generated file into the model.
type builder struct {
	*variant
	faultsTo *idl.Diagnostics
	root     *declaration
	trail    []string // the way from root to the type in hand
	allowed  openInterfaces

	messages map[idl.Form]*typeutil.Map // of *messageState
	aliases  *typeutil.Map              // see aliasFor
	locks    map[types.Type]bool
	keys     map[string]int
	endless  bool // a generic type expands for ever

	errorFields    map[*types.Var]bool // see inMarkedError
	directiveNames map[*types.Package]map[*types.Var]string

	proposals []proposal
	generated []generatedName

	blamed map[blame]bool
	used   usage
}

func newBuilder(v *variant, faultsTo *idl.Diagnostics) *builder {
	return &builder{
		variant:  v,
		faultsTo: faultsTo,
		messages: map[idl.Form]*typeutil.Map{idl.Struct: {}, idl.Wrapper: {}, idl.Union: {}, idl.Converted: {}},
		locks:    map[types.Type]bool{},
		keys:     map[string]int{},
		blamed:   map[blame]bool{},
		used:     usage{names: map[string]bool{}, seals: map[string]bool{}, sealed: map[string]bool{}, asBytes: map[string]bool{}},

		directiveNames: map[*types.Package]map[*types.Var]string{},
	}
}

// A fault is why a type cannot be sent. It is passed outwards until it reaches
// a field or method of the package itself, where the user can act on it.
type fault struct {
	inside    string // selectors from there to the cause, such as ".Price.cents"
	cause     string
	fix       string
	undefined bool

	foreign bool // the cause is in another module, so the remedy stands in for the fix
	remedy
}

func faultf(fix, format string, args ...any) *fault {
	return &fault{cause: fmt.Sprintf(format, args...), fix: fix}
}

// within returns f as seen from the struct that has the named field.
func (f *fault) within(field string) *fault {
	outer := *f
	outer.inside = "." + field + f.inside
	return &outer
}

func (b *builder) errorf(pos token.Pos, format string, args ...any) {
	b.faultsTo.Addf(b.fset.Position(pos), format, args...)
}

// A blame identifies a reported fault, so that it is reported once however many types lead to it.
type blame struct {
	pos            token.Pos
	subject, cause string
}

// report blames the subject declared at pos, such as "field Job.Done".
func (b *builder) report(pos token.Pos, subject string, f *fault, otherFixes ...string) {
	if b.blamed[blame{pos, subject, f.cause}] {
		return
	}
	b.blamed[blame{pos, subject, f.cause}] = true
	if f.undefined {
		b.errorf(pos, "%s%s: %s", subject, f.inside, b.explainUndefined(pos))
		return
	}
	cause, fixes := f.cause, []string{f.fix}
	if f.foreign {
		var where string
		where, fixes = f.advice()
		cause += " (" + where + ")"
	}
	fixes = slices.DeleteFunc(append(fixes, otherFixes...), func(fix string) bool { return fix == "" })
	text := fmt.Sprintf("%s%s: %s; %s", subject, f.inside, cause, cmp.Or(strings.Join(fixes, ", or "), "send a type of your own"))
	if len(b.trail) > 0 {
		text += " (reached through " + strings.Join(b.trail, ".") + ")"
	}
	b.errorf(pos, "%s", text)
}

func (b *builder) invalid() *fault {
	b.used.undefined = true
	return &fault{undefined: true}
}

// explainUndefined finds the compiler's words for an invalid type used at pos.
func (b *builder) explainUndefined(pos token.Pos) string {
	at := b.fset.Position(pos)
	var inPackage string
	for _, e := range b.faults {
		p := b.fset.Position(e.Pos)
		text := strings.Join(strings.Fields(e.Msg), " ")
		switch here := p.Filename == at.Filename && p.Line == at.Line; {
		case here && strings.HasPrefix(text, "undefined: ") && strings.HasSuffix(text, "Result"):
			return text + "; if rpcgen generates that struct, send one of your own instead"
		case here:
			return text
		case inPackage == "" && strings.HasPrefix(text, "could not import"):
			inPackage = text
		}
	}
	if inPackage != "" {
		return inPackage
	}
	return "its type does not compile, or comes from C; run go vet for the cause, or use a Go type"
}

func (b *builder) isLocal(obj types.Object) bool { return obj.Pkg() == b.pkg }

// isForeign reports whether obj is declared in another module, which the user cannot edit.
func (b *builder) isForeign(obj types.Object) bool {
	if obj.Pkg() == nil || b.isLocal(obj) {
		return false
	}
	d := b.importer.listed[obj.Pkg().Path()]
	return d != nil && (d.Module == nil || d.Module.Path != b.module)
}

// sourceOf returns the package that declares obj.
func (b *builder) sourceOf(obj types.Object) *source {
	switch {
	case b.isLocal(obj):
		return b.source
	case obj.Pkg() == nil:
		return &source{}
	}
	return b.importer.sourceOf(obj.Pkg().Path())
}

func (b *builder) noteOf(obj types.Object) note {
	return b.sourceOf(obj).notes[keyOf(b.fset, obj.Pos(), obj.Name())]
}

// localDoc returns obj's comment, or "" if it is another package's: editing that must not change this lock.
func (b *builder) localDoc(obj types.Object) string {
	if !b.isLocal(obj) {
		return ""
	}
	return b.noteOf(obj).text()
}

// placeOf returns where obj is declared, or the root's position if that is in another package.
func (b *builder) placeOf(obj types.Object) token.Pos {
	if b.isLocal(obj) && obj.Pos().IsValid() {
		return obj.Pos()
	}
	return b.root.name.Pos()
}

// show spells a type for a diagnostic.
func (b *builder) show(t types.Type) string {
	return fmt.Sprintf("%.120s", types.TypeString(t, func(p *types.Package) string {
		if p == b.pkg {
			return ""
		}
		return p.Name()
	}))
}

// descend builds t, which is reached through step and may hold the given interfaces.
func (b *builder) descend(step string, allowed openInterfaces, t types.Type, build buildFunc) (*idl.Type, *fault) {
	defer b.allow(allowed)()
	b.trail = append(b.trail, step)
	defer func() { b.trail = b.trail[:len(b.trail)-1] }()
	return build(t)
}

type buildFunc func(types.Type) (*idl.Type, *fault)

func (b *builder) generate(purpose string, names ...string) {
	for _, name := range names {
		b.generated = append(b.generated, generatedName{name: name, purpose: purpose, owner: b.root})
	}
}
