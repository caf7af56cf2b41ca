package grpcbridge

import (
	"context"
	_ "embed"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// These are compiled when needed, and never registered: protobuf panics if a
// program holds grpc-go's copies too.
var (
	//go:embed health.proto
	healthSource string
	//go:embed reflection.proto
	reflectionSource string
)

var standardFiles = sync.OnceValues(func() (linker.Files, error) {
	const health, v1, v1alpha = "grpc/health/v1/health.proto", "grpc/reflection/v1/reflection.proto", "grpc/reflection/v1alpha/reflection.proto"
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{
		health:  healthSource,
		v1:      reflectionSource,
		v1alpha: strings.Replace(reflectionSource, "grpc.reflection.v1;", "grpc.reflection.v1alpha;", 1),
	})}}
	return compiler.Compile(context.Background(), health, v1, v1alpha)
})

// handleStandard adds health and reflection, unless the node's own services have their names.
func (h *handler) handleStandard(described *catalog) error {
	files, err := standardFiles()
	if err != nil {
		return err
	}
	methods := map[protoreflect.Name]serveFunc{
		"Check": h.checkHealth, "List": h.listHealth, "Watch": h.watchHealth, "ServerReflectionInfo": described.serve,
	}
	for _, file := range files {
		service := file.Services().Get(0)
		if h.exposed[string(service.FullName())] != nil || service.Name() == "ServerReflection" && !h.node.Resolves() {
			continue
		}
		described.add(service)
		for method := range each(service.Methods()) {
			h.handle(method, methods[method.Name()])
		}
	}
	return described.seal()
}
