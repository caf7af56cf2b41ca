package gosource

import (
	"bytes"
	"cmp"
	"go/ast"
	"go/token"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// A verb is the word after "//rpcgen:".
type verb string

const (
	verbService    verb = "service"
	verbOneWay     verb = "oneway"
	verbIdempotent verb = "idempotent"
	verbUnion      verb = "union"
	verbError      verb = "error"
	verbMessage    verb = "message"
	verbName       verb = "name"
	verbField      verb = "field"
	verbConvert    verb = "convert"
)

// overrideExamples has the directives that belong to no declaration.
var overrideExamples = map[verb]string{verbField: "oauth2.Token.raw -", verbConvert: "tokenToWire tokenFromWire"}

var verbs = []verb{verbService, verbOneWay, verbIdempotent, verbUnion, verbError, verbMessage, verbName, verbField, verbConvert}

// home says where a directive belongs.
func (v verb) home() string {
	switch v {
	case verbService, verbUnion:
		return "a package-level interface type"
	case verbOneWay, verbIdempotent:
		return "a method of an interface"
	case verbError:
		return "a package-level variable or type"
	case verbMessage:
		return "a package-level type"
	}
	return "the package clause, a type, a method or a marked error"
}

// A note is what the comments say of one name.
type note struct {
	doc   *ast.CommentGroup
	marks map[verb]token.Pos
	name  string // from //rpcgen:name
}

func (n note) has(v verb) bool { return n.marks[v].IsValid() }

func (n note) text() string { return strings.TrimSpace(n.doc.Text()) }

// notes are keyed by line, because export data does not keep columns.
type notes map[noteKey]note

type noteKey struct {
	file, name string
	line       int
}

func keyOf(fset *token.FileSet, pos token.Pos, name string) noteKey {
	p := fset.Position(pos)
	return noteKey{file: filepath.Base(p.Filename), name: name, line: p.Line}
}

// A declaration is a name that code is generated for.
type declaration struct {
	verb verb
	name *ast.Ident
	end  token.Pos
	file *file
	note note
}

// mayHoldDirective reports whether a file may have a directive, even a misspelt one. A package with none is not parsed.
func mayHoldDirective(text []byte) bool {
	return bytes.Contains(text, []byte(":"+verbService)) || bytes.Contains(bytes.ToLower(text), []byte("rpcgen"))
}

type directive struct {
	verb     verb
	argument string
	placed   bool
}

// A directiveReader attaches the directives of one file to their declarations.
type directiveReader struct {
	*source
	file       *file
	directives map[*ast.Comment]*directive
}

func (s *source) readDirectives(f *file) {
	r := directiveReader{source: s, file: f, directives: map[*ast.Comment]*directive{}}
	for _, group := range f.syntax.Comments {
		for _, c := range group.List {
			if d := r.parse(c); d != nil && f.test {
				s.errorf(c.Pos(), "//rpcgen:%s is in a test file, which generated code cannot refer to; move the declaration to another file", d.verb)
			} else if d != nil {
				r.directives[c] = d
			}
		}
	}
	r.packageClause()
	for _, decl := range f.syntax.Decls {
		if decl, ok := decl.(*ast.GenDecl); ok && !f.test {
			r.declaration(decl)
		}
	}
	for c, d := range r.directives {
		if !d.placed {
			s.errorf(c.Pos(), "misplaced //rpcgen:%s; put it on a line of its own, directly above %s", d.verb, d.verb.home())
		}
	}
}

// parse returns the directive that c is. It reports a comment that only resembles one.
func (r *directiveReader) parse(c *ast.Comment) *directive {
	body := strings.TrimSuffix(c.Text[2:], "*/")
	tool, rest, _ := strings.Cut(body, ":")
	if len(tool) > 16 || strings.Contains(tool, "/") {
		return nil // prose, or a directive that is quoted or commented out
	}
	rest, _, _ = strings.Cut(rest, "//")
	words := strings.Fields(rest)
	exact := strings.HasPrefix(c.Text, "//rpcgen:")
	if len(words) == 0 {
		if exact {
			r.errorf(c.Pos(), "//rpcgen: lacks a directive; the directives are %s", verbList())
		}
		return nil
	}
	v, arguments := verb(words[0]), words[1:]
	known := slices.Contains(verbs, v)
	switch {
	case !exact || !strings.HasPrefix(rest, words[0]):
		// An ordinary comment may start with the tool's name. If only a verb follows, it is a mistyped directive.
		v = verb(strings.ToLower(words[0]))
		bare := slices.Contains(verbs, v) && (len(arguments) == 0 || v == verbName && len(arguments) == 1 || overrideExamples[v] != "" && len(arguments) == 2 && tool != "rpc")
		if exact || bare && (tool == "rpc" || editDistance(strings.ToLower(strings.TrimSpace(tool)), "rpcgen") <= 2) {
			r.errorf(c.Pos(), "%q is not a directive; write //rpcgen:%s, spelt and spaced just so", strings.TrimSpace(c.Text), v)
		}
	case !known:
		r.errorf(c.Pos(), "unknown directive //rpcgen:%s; %s", v, suggestVerb(v))
	case overrideExamples[v] != "" && len(arguments) != 2:
		r.errorf(c.Pos(), "//rpcgen:%s takes two arguments, as in //rpcgen:%[1]s %s", v, overrideExamples[v])
	case overrideExamples[v] != "":
		r.overriding = append(r.overriding, override{v, [2]string(arguments), c.Pos(), r.file})
		return &directive{verb: v, placed: true}
	case v == verbName && (len(arguments) != 1 || !schema.IsFullName(arguments[0])):
		r.errorf(c.Pos(), "//rpcgen:name takes one name of ASCII letters, digits and underscores, as in //rpcgen:name Store")
	case v != verbName && len(arguments) > 0:
		r.errorf(c.Pos(), "//rpcgen:%s takes no argument; remove %q, or give it a line of its own (//rpcgen:name sets a name)", v, strings.Join(arguments, " "))
	default:
		return &directive{verb: v, argument: strings.Join(arguments, "")}
	}
	return nil
}

func (r *directiveReader) packageClause() {
	var n note
	r.attach(&n, r.file.syntax.Doc, verbName)
	if n.name != "" && r.schemaName != "" && n.name != r.schemaName {
		r.errorf(n.marks[verbName], "another file names the package %s; remove one of the two directives", r.schemaName)
	}
	r.schemaName = cmp.Or(r.schemaName, n.name)
}

func (r *directiveReader) declaration(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			r.declare(decl, spec, spec.Name, spec.Doc, verbService, verbUnion, verbError, verbMessage, verbName)
			r.members(spec.Type)
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				r.declare(decl, spec, name, spec.Doc, verbError, verbName)
			}
		}
	}
}

func (r *directiveReader) declare(decl *ast.GenDecl, spec ast.Spec, name *ast.Ident, doc *ast.CommentGroup, allowed ...verb) {
	if len(decl.Specs) == 1 && doc == nil {
		doc = decl.Doc
	}
	n := note{doc: doc}
	r.attach(&n, doc, allowed...)
	r.attach(&n, decl.Doc, verbError) // above a group, it marks all
	r.notes[keyOf(r.fset, name.Pos(), name.Name)] = n
	if decl.Tok != token.TYPE && n.has(verbName) && !n.has(verbError) {
		r.errorf(n.marks[verbName], "//rpcgen:name is on %s, which is not in the schema; add //rpcgen:error, or remove it", name.Name)
	}
	for _, v := range []verb{verbService, verbUnion, verbError, verbMessage} {
		if n.has(v) {
			r.roots = append(r.roots, &declaration{verb: v, name: name, end: spec.End(), file: r.file, note: n})
		}
	}
}

// members notes the fields and methods within a type.
func (r *directiveReader) members(typ ast.Expr) {
	each := func(list *ast.FieldList, allowed ...verb) {
		for _, field := range list.List {
			if field.Doc == nil && field.Comment == nil {
				continue
			}
			for _, name := range field.Names {
				n := note{doc: field.Doc}
				if n.doc == nil {
					n.doc = field.Comment
				}
				r.attach(&n, field.Doc, allowed...)
				r.notes[keyOf(r.fset, name.Pos(), name.Name)] = n
			}
		}
	}
	ast.Inspect(typ, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.InterfaceType:
			each(node.Methods, verbOneWay, verbIdempotent, verbName)
		case *ast.StructType:
			each(node.Fields)
		}
		return true
	})
}

func (r *directiveReader) attach(n *note, group *ast.CommentGroup, allowed ...verb) {
	if group == nil {
		return
	}
	for _, c := range group.List {
		d := r.directives[c]
		if d == nil || !slices.Contains(allowed, d.verb) {
			continue
		}
		if n.marks == nil {
			n.marks = map[verb]token.Pos{}
		}
		if d.verb == verbName {
			if n.name != "" {
				r.errorf(c.Pos(), "second //rpcgen:name on one declaration; remove one")
			}
			if strings.Contains(d.argument, ".") && group != r.file.syntax.Doc {
				r.errorf(c.Pos(), "only a package's name may hold dots; put //rpcgen:name above the package clause to change that part")
			}
			n.name = d.argument
		}
		n.marks[d.verb], d.placed = c.Pos(), true
	}
}

func verbList() string {
	names := make([]string, len(verbs))
	for i, v := range verbs {
		names[i] = string(v)
	}
	return strings.Join(names, ", ")
}

func suggestVerb(wrong verb) string {
	for _, v := range verbs {
		if editDistance(strings.ToLower(string(wrong)), string(v)) <= 2 {
			return "did you mean //rpcgen:" + string(v) + "?"
		}
	}
	return "the directives are " + verbList()
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
