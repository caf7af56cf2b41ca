package rpcvet

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

type line struct {
	file   string
	number int
}

// ignoredLines are those that //rpcvet:ignore silences.
type ignoredLines map[line]bool

func (lines ignoredLines) has(at token.Position) bool { return lines[line{at.Filename, at.Line}] }

func isIgnore(comment *ast.Comment) bool {
	words := strings.Fields(strings.TrimPrefix(comment.Text, "//"))
	return len(words) > 0 && words[0] == "rpcvet:ignore"
}

func findIgnored(pass *analysis.Pass) ignoredLines {
	lines := ignoredLines{}
	lineOf := func(pos token.Pos) line {
		at := pass.Fset.Position(pos)
		return line{at.Filename, at.Line}
	}
	for _, file := range pass.Files {
		groups := slices.DeleteFunc(slices.Clone(file.Comments), func(g *ast.CommentGroup) bool { return !slices.ContainsFunc(g.List, isIgnore) })
		if len(groups) == 0 {
			continue
		}
		hasCode := map[line]bool{}
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case nil, *ast.CommentGroup:
				return false
			case *ast.FuncDecl:
				if slices.Contains(groups, node.Doc) {
					for l, last := lineOf(node.Pos()), lineOf(node.End()); l.number <= last.number; l.number++ {
						lines[l] = true
					}
				}
			}
			hasCode[lineOf(node.Pos())], hasCode[lineOf(node.End())] = true, true
			return true
		})
		for _, group := range groups {
			l := lineOf(group.Pos())
			if !hasCode[l] {
				l.number = lineOf(group.End()).number + 1
			}
			lines[l] = true
		}
	}
	return lines
}
