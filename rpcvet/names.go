package rpcvet

import (
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"strings"

	"golang.org/x/tools/go/ssa"
)

func pointee(t types.Type) types.Type {
	for range 4 { // type P *P never ends
		pointer, ok := types.Unalias(t).(*types.Pointer)
		if !ok {
			break
		}
		t = pointer.Elem()
	}
	return types.Unalias(t)
}

// typeName names t or what it points to, without type arguments. It is empty if t has no name.
func typeName(t types.Type) string {
	named, ok := pointee(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return ""
	}
	object := named.Obj()
	name := object.Pkg().Path() + "." + object.Name()
	if scope := object.Parent(); scope != nil && scope != object.Pkg().Scope() {
		name += fmt.Sprint("#", scope.End()-object.Pos())
	}
	return name
}

func is[T types.Type](t types.Type) bool {
	_, ok := pointee(t).Underlying().(T)
	return ok
}

func fieldName(owner types.Type, index int) string {
	if fields, ok := pointee(owner).Underlying().(*types.Struct); ok {
		return typeName(owner) + "." + fields.Field(index).Name()
	}
	return ""
}

func objectName(f *types.Func) string {
	if receiver := f.Signature().Recv(); receiver != nil {
		return typeName(receiver.Type()) + "." + f.Name()
	}
	return f.Pkg().Path() + "." + f.Name()
}

func functionName(f *ssa.Function) string {
	if parent := f.Parent(); parent != nil {
		return functionName(parent) + f.Name()[strings.LastIndex(f.Name(), "$"):]
	}
	if object, ok := f.Object().(*types.Func); ok && !strings.HasPrefix(f.Name(), "init#") {
		return objectName(object.Origin())
	}
	return f.String()
}

// cutLast splits "path.Type.Method" before its last part.
func cutLast(name string) (owner, last string) {
	dot := strings.LastIndex(name, ".")
	return name[:max(dot, 0)], name[dot+1:]
}

var (
	majorVersion = regexp.MustCompile(`/v\d+\.`)
	clutter      = regexp.MustCompile(`^.*/|#\d+`)
)

// label shortens a name for a message.
func label(name string) string {
	return strings.ReplaceAll(clutter.ReplaceAllString(majorVersion.ReplaceAllString(name, "."), ""), "$", ".func")
}

// subject names the variable or field that holds v, which tells locks and channels apart.
func subject(v ssa.Value) string {
	switch v := v.(type) {
	case *ssa.UnOp:
		if v.Op == token.MUL {
			return subject(v.X)
		}
	case *ssa.ChangeType:
		return subject(v.X)
	case *ssa.IndexAddr:
		return subject(v.X)
	case *ssa.Lookup:
		return subject(v.X)
	case *ssa.FieldAddr:
		return strings.TrimPrefix(label(fieldName(v.X.Type(), v.Field)), ".")
	case *ssa.Field:
		return strings.TrimPrefix(label(fieldName(v.X.Type(), v.Field)), ".")
	case *ssa.Alloc:
		return v.Comment
	}
	return v.Name()
}

func takesContext(signature *types.Signature) bool {
	for param := range signature.Params().Variables() {
		if isContext(param.Type()) {
			return true
		}
	}
	return false
}
