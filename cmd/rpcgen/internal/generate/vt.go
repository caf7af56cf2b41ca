package generate

import (
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// checkVT reports vtprotobuf methods that were generated from an earlier version
// of u. They still compile, and calls would lose the fields that they leave out.
func (p *protoRun) checkVT(u *unit) {
	decoded := map[string][]string{} // field numbers, by the folded name of the Go type
	path := filepath.Join(u.dir, strings.TrimSuffix(filepath.Base(u.Path()), ".proto")+"_vtproto"+messagesSuffix)
	for _, file := range p.folder(u.dir) {
		if file.path != path {
			continue
		}
		for _, decl := range file.parse(token.NewFileSet()).Decls {
			if method, ok := decl.(*ast.FuncDecl); ok && method.Name.Name == "UnmarshalVT" && method.Recv.NumFields() == 1 {
				decoded[schema.Fold(strings.TrimPrefix(types.ExprString(method.Recv.List[0].Type), "*"))] = caseLabels(method)
			}
		}
	}
	for message := range allMessages(u.Messages()) {
		name := strings.TrimPrefix(string(message.FullName()), string(u.Package())+".")
		numbers, ok := decoded[schema.Fold(strings.ReplaceAll(name, ".", ""))]
		for i := 0; ok && i < message.Fields().Len(); i++ {
			if field := message.Fields().Get(i); !slices.Contains(numbers, strconv.Itoa(int(field.Number()))) {
				p.faults.Addf(p.set.Position(field), "%s does not know %s, and calls would lose it: run protoc-gen-go-vtproto again, or delete that file", path, field.FullName())
				return
			}
		}
	}
}

func caseLabels(function *ast.FuncDecl) []string {
	var labels []string
	for node := range ast.Preorder(function) {
		if clause, ok := node.(*ast.CaseClause); ok && len(clause.List) == 1 {
			labels = append(labels, types.ExprString(clause.List[0]))
		}
	}
	return labels
}

// allMessages yields messages and those nested in them.
func allMessages(messages protoreflect.MessageDescriptors) iter.Seq[protoreflect.MessageDescriptor] {
	return func(yield func(protoreflect.MessageDescriptor) bool) {
		for queue := []protoreflect.MessageDescriptors{messages}; len(queue) > 0; queue = queue[1:] {
			for i := range queue[0].Len() {
				if !yield(queue[0].Get(i)) {
					return
				}
				queue = append(queue, queue[0].Get(i).Messages())
			}
		}
	}
}
