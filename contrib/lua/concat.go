package lua

import (
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// gopher-lua's instruction for ".." has no limit and no hook, so chunks are compiled to
// call this instead. It is one of their constants, where no chunk can reach or replace it.
var concatFunction = &glua.LFunction{IsG: true, GFunction: concat}

// asCall rewrites e, whose operands have been rewritten, into a call of callee.
func asCall(e *ast.StringConcatOpExpr, callee ast.Expr) ast.Expr {
	*singleValued(e.Rhs) = true
	rest := []ast.Expr{e.Rhs}
	if call, ok := e.Rhs.(*ast.FuncCallExpr); ok && call.Func == callee {
		rest = call.Args
	}
	return at(e, &ast.FuncCallExpr{Func: callee, Args: append([]ast.Expr{e.Lhs}, rest...), AdjustRet: true})
}

// concat is a .. b .. c, which goes from the right.
func concat(l *glua.LState) int {
	for last := l.GetTop(); last > 1; last = l.GetTop() {
		first := last + 1
		for first > 1 && glua.LVCanConvToString(l.Get(first-1)) {
			first--
		}
		var result glua.LValue
		if first < last {
			result = join(l, first, last, "", l.Get)
		} else {
			first = last - 1
			result = concatByMetamethod(l, l.Get(first), l.Get(last))
		}
		l.SetTop(first - 1)
		l.Push(result)
	}
	return 1
}

func concatByMetamethod(l *glua.LState, left, right glua.LValue) glua.LValue {
	method := l.GetMetaField(left, "__concat")
	if method == glua.LNil {
		method = l.GetMetaField(right, "__concat")
	}
	if method.Type() != glua.LTFunction {
		l.RaiseError("cannot perform concat operation between %v and %v", left.Type(), right.Type())
	}
	l.Push(method)
	l.Call(push(l, left, right), 1)
	return l.Get(-1)
}

// concatList is table.concat.
func concatList(l *glua.LState) int {
	list := l.CheckTable(1)
	return push(l, join(l, max(l.OptInt(3, 1), 1), min(l.OptInt(4, maxList), list.Len()), l.OptString(2, ""), list.RawGetInt))
}

// join measures the items from first to last before it copies any.
func join(l *glua.LState, first, last int, separator string, item func(int) glua.LValue) glua.LString {
	var few [8]string
	parts, length := few[:0], -len(separator)
	for i := first; i <= last; i++ {
		v := item(i)
		if !glua.LVCanConvToString(v) {
			l.RaiseError("invalid value (%s) at index %d in table for concat", v.Type(), i)
		}
		part := v.String()
		parts, length = append(parts, part), length+len(separator)+len(part)
		checkLength(l, float64(length))
	}
	return glua.LString(strings.Join(parts, separator))
}
