package reflection

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/rpcgen/rpcgen/internal/desc"
)

var publishing sync.Mutex

// Publish declares services in protobuf's global registry, as generated code does, unless they are there already.
// That is where gRPC's reflection looks. A message whose name is taken there gets a numeric suffix.
func Publish(ctx context.Context, services ...*desc.Service) (err error) {
	publishing.Lock()
	defer publishing.Unlock()
	defer func() {
		// This registry alone panics on a conflict, such as a package with the name of a message.
		if conflict := recover(); conflict != nil {
			err = fmt.Errorf("%v", conflict)
		}
	}()
	_, err = declare(ctx, protoregistry.GlobalFiles, slices.DeleteFunc(slices.Clone(services), func(s *desc.Service) bool {
		_, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(s.Name))
		return err == nil
	}))
	return err
}
