package lua

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"

	"github.com/rpcgen/rpcgen/internal/luatext"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// No deadline stops the compiler, whose time grows with the square of these two.
	maxWords   = 10_000
	maxNesting = 1000
	// The compiler silently drops a constructor's items past this many.
	maxListed = 25_550
	// Each error copies the names of the chunk and the function, once for each call under way.
	maxName = 256
)

// compile compiles a chunk. It first rewrites or refuses what gopher-lua's compiler would
// get wrong, or would need seconds for.
func compile(chunk, name string) (*glua.FunctionProto, error) {
	if err := checkSize(chunk); err != nil {
		return nil, err
	}
	var proto *glua.FunctionProto
	r, name := rewriter{words: map[string]bool{}, concat: &ast.StringExpr{}}, clipName(name)
	statements, err := parse.Parse(strings.NewReader(luatext.Plain(chunk)), name)
	if err == nil {
		err = r.walk(reflect.ValueOf(statements), 0)
	}
	if err == nil {
		for i := 0; i == 0 || r.words[r.concat.Value]; i++ {
			r.concat.Value = fmt.Sprint("..", i)
		}
		proto, err = glua.Compile(statements, name)
	}
	if err != nil {
		return nil, rpc.Errorf(rpc.InvalidArgument, "%s", strings.Join(strings.Fields(err.Error()), " "))
	}
	r.complete(proto)
	return proto, nil
}

func clipName(name string) string { return name[:min(len(name), maxName)] }

func checkSize(chunk string) error {
	if len(chunk) > maxChunk {
		return rpc.Errorf(rpc.ResourceExhausted, "the chunk has %d bytes, and the limit is %d", len(chunk), maxChunk)
	}
	return nil
}

func loadString(l *glua.LState) int {
	proto, err := compile(l.CheckString(1), l.OptString(2, "<string>"))
	if err != nil {
		return push(l, glua.LNil, glua.LString(err.Error()))
	}
	return push(l, l.NewFunctionFromProto(proto))
}

// A rewriter checks and rewrites one chunk.
type rewriter struct {
	words map[string]bool // the names, numbers and strings in the syntax tree
	// concat is a string that the chunk does not have. It holds the place of concatFunction.
	concat *ast.StringExpr
}

// complete makes the changes that a syntax tree cannot express.
func (r rewriter) complete(proto *glua.FunctionProto) {
	if i := slices.Index(proto.Constants, glua.LValue(glua.LString(r.concat.Value))); i >= 0 {
		proto.Constants[i] = concatFunction
	}
	for i := range proto.DbgCalls {
		proto.DbgCalls[i].Name = clipName(proto.DbgCalls[i].Name)
	}
	for _, inner := range proto.FunctionPrototypes {
		r.complete(inner)
	}
}

// walk walks a syntax tree, for which the library has no visitor.
func (r rewriter) walk(v reflect.Value, depth int) (err error) {
	switch v.Kind() {
	case reflect.String:
		if r.words[v.String()] = true; len(r.words) > maxWords {
			return fmt.Errorf("a chunk can have at most %d different names, numbers and strings: pass data as arguments", maxWords)
		}
	case reflect.Interface:
		if s, ok := v.Interface().(*ast.AssignStmt); ok && storesEarly(s) {
			v.Set(reflect.ValueOf(inSteps(s)))
		}
		err = r.walk(v.Elem(), depth)
		if e, ok := v.Interface().(*ast.StringConcatOpExpr); ok && err == nil {
			v.Set(reflect.ValueOf(asCall(e, r.concat)))
		}
	case reflect.Pointer:
		if depth == maxNesting {
			return errors.New("the chunk's blocks or expressions nest too deeply")
		}
		if table, ok := reflect.TypeAssert[*ast.TableExpr](v); ok {
			if err := arrange(table); err != nil {
				return err
			}
		}
		return r.walk(v.Elem(), depth+1)
	case reflect.Slice:
		for i := 0; i < v.Len() && err == nil; i++ {
			err = r.walk(v.Index(i), depth)
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			err = r.walk(v.Field(i), depth)
		}
	}
	return err
}

// arrange works round the compiler, which stores a constructor's items in batches,
// and overwrites a full batch if anything but a plain item follows it.
func arrange(table *ast.TableExpr) error {
	var keyed, listed []*ast.Field
	overwrites := false
	for _, field := range table.Fields {
		if field.Key == nil {
			listed = append(listed, field)
			continue
		}
		keyed = append(keyed, field)
		overwrites = overwrites || len(listed) > 0 && len(listed)%glua.FieldsPerFlush == 0
	}
	if len(listed) > maxListed {
		return fmt.Errorf("line %d: a table can be written with at most %d items: pass data as arguments", table.Line(), maxListed)
	}
	if len(listed) == 0 {
		return nil
	}
	last := table.Fields[len(table.Fields)-1]
	if last.Key != nil {
		// Neither may count as a call that ends the list, and adds all its results to it.
		*singleValued(last.Value), *singleValued(listed[len(listed)-1].Value) = true, true
	} else if len(listed) > 1 && len(listed)%glua.FieldsPerFlush == 1 && !*singleValued(last.Value) {
		return fmt.Errorf("line %d: a call or ... cannot end a table after exactly %d items: put it in parentheses", table.Line(), len(listed)-1)
	}
	if overwrites {
		table.Fields = slices.Concat(keyed, listed)
	}
	return nil
}

// singleValued returns the flag that limits e to one value.
func singleValued(e ast.Expr) *bool {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		return &e.AdjustRet
	case *ast.Comma3Expr:
		return &e.AdjustRet
	}
	return new(true)
}

// storesEarly reports that the compiler may overwrite a local before it has read
// it: in "a, b = b, a", and in "a = f(a)" if a is the last parameter.
func storesEarly(s *ast.AssignStmt) bool {
	_, named := s.Lhs[0].(*ast.IdentExpr)
	switch s.Rhs[0].(type) {
	case *ast.FuncCallExpr, *ast.StringConcatOpExpr:
		return named || len(s.Lhs) > 1
	}
	return len(s.Lhs) > 1
}

// inSteps rewrites an assignment to go through temporaries.
func inSteps(s *ast.AssignStmt) ast.Stmt {
	held := at(s, &ast.LocalAssignStmt{})
	hold := func() ast.Expr {
		name := fmt.Sprint("(", len(held.Names), ")") // which no chunk can spell
		held.Names = append(held.Names, name)
		return at(s, &ast.IdentExpr{Value: name})
	}
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			held.Exprs = append(held.Exprs, field.Object, field.Key)
			field.Object, field.Key = hold(), hold()
		}
	}
	held.Exprs = append(held.Exprs, s.Rhs...)
	block := at(s, &ast.DoBlockStmt{Stmts: []ast.Stmt{held}})
	for _, target := range s.Lhs {
		block.Stmts = append(block.Stmts, at(s, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{hold()}}))
	}
	return block
}

// at gives node the lines of another.
func at[N ast.PositionHolder](other ast.PositionHolder, node N) N {
	node.SetLine(other.Line())
	node.SetLastLine(other.LastLine())
	return node
}
