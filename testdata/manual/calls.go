package page

import "google.golang.org/protobuf/proto"

// The library is tested in interop, to keep it out of go.mod.
var protovalidate interface{ Validate(proto.Message) error }

var ErrMissing = errors.New("missing")
var fake Store

type hub struct{ members *rpc.Group }

var keys []string

//rpcgen:service
type Shapes interface {
	Several(ctx context.Context, keys ...string) (count int, size int64, err error)
	None(ctx context.Context) error
}

// The table of signatures.
var (
	_    func(context.Context, []string, func(int, int64, error)) = NewShapesAsync(nil).Several
	_    func(context.Context, func(error))                       = NewShapesAsync(nil).None
	_    func(context.Context) *rpc.Future[struct{}]              = NewShapesFuture(nil).None
	_, _                                                          = NewShapesFuture(nil).Several(ctx, "a", "b"), NewShapesBroadcast(nil).Several(ctx, "a", "b")
)

var chunks chan Chunk
