package rpcgen_test

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/check/manual"
)

// A piece is a Go block, or one declaration of a fixture, as a file that lacks only imports.
type piece struct {
	head, body string // imports go between them
	declares   []string
	free       []string // the names that it takes from elsewhere
}

const packageClause = "package page\n"

// at makes errors in the text that follows point to a line of a page or a fixture.
func at(file string, line int) string {
	return fmt.Sprintf("\n//line /%s:%d\n\n", file, max(line-1, 1))
}

func parseGo(source string) (*ast.File, error) {
	return parser.ParseFile(token.NewFileSet(), "", source, parser.ParseComments)
}

// parseBlock reads a file, or declarations and then statements.
func parseBlock(page string, block manual.Block) (piece, error) {
	if clause := regexp.MustCompile(`(?m)^package \w+\n`).FindStringIndex(block.Text); clause != nil {
		line := block.Line + strings.Count(block.Text[:clause[1]], "\n")
		return newPiece(block.Text[:clause[0]]+packageClause, at(page, line)+block.Text[clause[1]:])
	}
	lines := strings.SplitAfter(block.Text, "\n")
	split := len(lines)
	for ; split > 0; split-- {
		if _, err := parseGo(packageClause + strings.Join(lines[:split], "")); err == nil {
			break
		}
	}
	function, err := wrap(at(page, block.Line+split) + strings.Join(lines[split:], ""))
	if err != nil {
		return piece{}, err
	}
	return newPiece(packageClause, at(page, block.Line)+strings.Join(lines[:split], "")+function)
}

// wrap puts statements in a function that fits their returns, and uses their outermost variables.
func wrap(statements string) (string, error) {
	file, err := parseGo(packageClause + "func _() {" + statements + "\n}")
	if err != nil {
		return "", err
	}
	body := file.Decls[0].(*ast.FuncDecl).Body
	for _, statement := range body.List {
		if assignment, ok := statement.(*ast.AssignStmt); ok && assignment.Tok == token.DEFINE {
			for _, variable := range assignment.Lhs {
				if name := types.ExprString(variable); name != "_" {
					statements += "_ = " + name + "\n"
				}
			}
		}
	}
	results := ""
	ast.Inspect(body, func(node ast.Node) bool {
		if exit, ok := node.(*ast.ReturnStmt); ok && len(exit.Results) > 0 {
			results = strings.Repeat("any, ", len(exit.Results)-1) + "error"
		}
		_, nested := node.(*ast.FuncLit)
		return !nested
	})
	return "\nfunc _() (" + results + ") {" + statements + "panic(0)\n}\n", nil
}

// parseFixture returns a file's declarations, and adds its imports to those given.
func parseFixture(name, source string, imports map[string]string) (pieces []piece, err error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, source, parser.ParseComments)
	if err != nil {
		return nil, err
	}
	for _, spec := range file.Imports {
		pkg := strings.Trim(spec.Path.Value, `"`)
		imports[cmp.Or(spec.Name, ast.NewIdent(path.Base(pkg))).Name] = pkg
	}
	start := positions.Position(file.Name.End())
	for _, declaration := range file.Decls {
		end := positions.Position(declaration.End())
		if group, ok := declaration.(*ast.GenDecl); !ok || group.Tok != token.IMPORT {
			p, err := newPiece(packageClause, at(name, start.Line)+source[start.Offset:end.Offset]+"\n")
			if err != nil {
				return nil, err
			}
			pieces = append(pieces, p)
		}
		start = end
	}
	return pieces, nil
}

func newPiece(head, body string) (piece, error) {
	file, err := parseGo(head + body)
	if err != nil {
		return piece{}, err
	}
	p := piece{head: head, body: body, declares: slices.Collect(maps.Keys(file.Scope.Objects))}
	for _, declaration := range file.Decls {
		if method, ok := declaration.(*ast.FuncDecl); ok && method.Recv != nil {
			receiver := strings.TrimPrefix(types.ExprString(method.Recv.List[0].Type), "*")
			p.declares = append(p.declares, receiver+"."+method.Name.Name)
		}
	}
	for _, name := range file.Unresolved {
		if !slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool {
			return cmp.Or(spec.Name, ast.NewIdent(path.Base(strings.Trim(spec.Path.Value, `"`)))).Name == name.Name
		}) {
			p.free = append(p.free, name.Name)
		}
	}
	slices.Sort(p.free)
	p.free = slices.Compact(p.free)
	return p, nil
}

func (p piece) replaces(other piece) bool {
	return slices.ContainsFunc(p.declares, func(name string) bool { return slices.Contains(other.declares, name) })
}

// needs reports whether p uses a name of other, or one that may be generated from it.
func (p piece) needs(other piece) bool {
	for _, used := range p.free {
		for _, name := range other.declares {
			if used == name || strings.Contains(other.body, "//rpcgen:") && strings.Contains(used, name) {
				return true
			}
		}
	}
	return false
}

func (p piece) source(imports map[string]string) string {
	source := p.head
	for _, name := range p.free {
		if pkg := imports[name]; pkg != "" && strings.Contains(p.body, name+".") {
			source += fmt.Sprintf("import %s %q\n", name, pkg)
		}
	}
	return source + p.body
}
