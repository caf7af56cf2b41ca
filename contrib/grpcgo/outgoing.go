package grpcgo

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"unsafe"

	"google.golang.org/grpc/metadata"

	"github.com/rpcgen/rpcgen/contrib/internal/grpcconv"
)

// outgoing is a call's metadata as package metadata keeps it in a context. Reading
// that in place spares a map, which would cost a tenth of a call.
type outgoing struct {
	md    metadata.MD
	added [][]string // keys and values by turns
}

var outgoingKey = grpcconv.KeyOf(func(ctx context.Context) { metadata.FromOutgoingContext(ctx) })

// outgoingType is grpc-go's type for that, or nil if its fields are not those of outgoing.
var outgoingType = func() reflect.Type {
	theirs := reflect.TypeOf(metadata.NewOutgoingContext(context.Background(), nil).Value(outgoingKey))
	same := func(a, b reflect.StructField) bool {
		return a.Name == b.Name && a.Type == b.Type && a.Offset == b.Offset
	}
	if theirs == nil || theirs.Kind() != reflect.Struct || !slices.EqualFunc(slices.Collect(theirs.Fields()), slices.Collect(reflect.TypeFor[outgoing]().Fields()), same) {
		return nil
	}
	return theirs
}()

// read takes what ctx has, which must not be changed.
func (o *outgoing) read(ctx context.Context) {
	switch held := ctx.Value(outgoingKey); {
	case held == nil:
	case reflect.TypeOf(held) == outgoingType:
		reflect.NewAt(outgoingType, unsafe.Pointer(o)).Elem().Set(reflect.ValueOf(held))
	default:
		o.md, _ = metadata.FromOutgoingContext(ctx)
	}
}

func (o *outgoing) isEmpty() bool { return len(o.md) == 0 && len(o.added) == 0 }

// each visits every pair. Sorted is for simulations, whose runs must repeat.
func (o *outgoing) each(sorted bool, visit func(key, value string)) {
	switch {
	case len(o.md) == 0:
	case sorted:
		for _, key := range slices.Sorted(maps.Keys(o.md)) {
			for _, value := range o.md[key] {
				visit(key, value)
			}
		}
	default:
		for key, values := range o.md {
			for _, value := range values {
				visit(key, value)
			}
		}
	}
	for _, pairs := range o.added {
		for i := 0; i+1 < len(pairs); i += 2 {
			visit(pairs[i], pairs[i+1])
		}
	}
}

func (o *outgoing) validate() (err error) {
	o.each(false, func(key, value string) {
		if err == nil {
			err = validatePair(key, value)
		}
	})
	return err
}

func validate(md metadata.MD) error { return (&outgoing{md: md}).validate() }
