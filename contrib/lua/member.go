package lua

import (
	"context"
	"errors"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// largeMessage is the size from which a message is converted off the loop.
// It is low, because two bytes can stand for a struct with all its fields.
const largeMessage = 16 << 10

// A member is a peer that chunks call.
type member struct {
	peer    *rpc.Peer
	methods reflection.Cache
	// starting keeps calls in order while one of them waits for its schema.
	starting  loop.Mutex
	unstarted int // calls that hold starting, or have yet to
}

// A request is a call by name, with copies of its arguments.
type request struct {
	method string
	body   reflection.Value
	items  reflection.Value // to send as a stream
	size   int
	// each, if set, takes the items of a result stream, which otherwise make a list.
	each func(context.Context, reflection.Value) error
	// feed, if set, gives the encoded items to send in place of items. It is called as the call starts.
	feed func(context.Context, *reflection.Method) reflection.Stream
}

// A finisher waits for a call that has started. With an error, its value is the error's marks.
type finisher func() (reflection.Value, error)

// start starts the call. The caller holds m.starting.
func (r *request) start(ctx context.Context, m *member) (finisher, error) {
	method, body, items, err := r.prepare(ctx, m)
	switch {
	case err != nil:
		return nil, err
	case r.feed != nil && method.Bodies[schema.In] == nil:
		return nil, rpc.Errorf(rpc.InvalidArgument, "the method takes no stream: use rpc.call or rpc.stream")
	case r.feed == nil && r.each != nil && method.Result() != schema.Out:
		return nil, rpc.Errorf(rpc.InvalidArgument, "the method returns no stream: use rpc.call")
	case method.OneWay:
		for _, err := range method.Call(ctx, m.peer, body, nil) {
			return nil, err
		}
		return nil, nil
	}
	var results reflection.Stream
	switch {
	case method.Start != nil:
		future := method.Start(ctx, m.peer, body)
		results = func(yield func([]byte, error) bool) { yield(future.Await(context.Background())) }
	case r.feed != nil:
		results = method.Call(ctx, m.peer, body, r.feed(ctx, method))
	default:
		results = method.Call(ctx, m.peer, body, func(yield func([]byte, error) bool) {
			for i := 0; i < len(items) && yield(items[i], nil); i++ {
			}
		})
	}
	return func() (reflection.Value, error) {
		v, err := r.collect(ctx, method, results)
		if rpc.NotExecuted(err) {
			m.methods.Forget(r.method) // the service may have been replaced
		}
		if err != nil {
			v = method.Service.MarksValue(ctx, m.peer, err)
		}
		return v, err
	}, nil
}

func (r *request) prepare(ctx context.Context, m *member) (method *reflection.Method, body []byte, items [][]byte, err error) {
	// What a remembered schema refuses may fit a newer one.
	if method = m.methods.Get(m.peer, r.method); method != nil {
		if body, items, err = r.encode(method); err == nil {
			return method, body, items, nil
		}
	}
	if method, err = m.methods.Fetch(ctx, m.peer, r.method); err == nil {
		body, items, err = r.encode(method)
	}
	if errors.As(err, new(reflection.NameError)) {
		err = rpc.Errorf(rpc.Unimplemented, "among what this node may call there, %v", err)
	}
	return method, body, items, err
}

func (r *request) encode(method *reflection.Method) (body []byte, items [][]byte, _ error) {
	if r.items.Kind != reflection.Null && method.Bodies[schema.In] == nil {
		return nil, nil, rpc.Errorf(rpc.InvalidArgument, "the method takes no stream, so all its arguments go in one table")
	}
	err := convert(r.size, func() (err error) {
		if body, err = method.FromValue(schema.Request, r.body); err != nil {
			return blame(err, "the request")
		}
		items = make([][]byte, len(r.items.Items))
		for i, item := range r.items.Items {
			if items[i], err = method.FromValue(schema.In, item); err != nil {
				return blame(err, "item %d", i+1)
			}
		}
		return nil
	})
	return body, items, err
}

// blame gives an error in a chunk's value its code, and says which value it is.
func blame(err error, format string, args ...any) error {
	if errors.As(err, new(*reflection.InputError)) {
		return rpc.Errorf(rpc.InvalidArgument, format+": %v", append(args, err)...)
	}
	return err
}

// collect returns the response, or the list of a stream's items.
func (r *request) collect(ctx context.Context, method *reflection.Method, results reflection.Stream) (reflection.Value, error) {
	list, size := reflection.Value{Kind: reflection.Array}, 0
	for message, err := range results {
		if err != nil {
			return list, err
		}
		var v reflection.Value
		if err = convert(len(message), func() (err error) {
			v, err = method.ToValue(method.Result(), message)
			return err
		}); errors.Is(err, reflection.ErrManyValues) {
			return list, unusable(rpc.ResourceExhausted, err)
		} else if err != nil {
			return list, unusable(rpc.Internal, err)
		}
		switch size += len(message) + (1+v.Count())*valueBytes; {
		case method.Result() == schema.Response && (r.each == nil || v.Kind == reflection.Null):
			return v, nil
		case r.each != nil:
			if err := r.each(ctx, v); err != nil {
				return list, err
			}
		case size > maxCopied:
			return list, rpc.Errorf(rpc.ResourceExhausted, "the stream's items take more than %d MiB: read them with rpc.stream", maxCopied>>20)
		default:
			list.Items = append(list.Items, v)
		}
	}
	return list, nil
}

func unusable(code rpc.Code, why error) error {
	return rpc.Errorf(code, "the call ran, but its result does not fit Lua: %v", why)
}

// convert runs f, whose time no chunk's deadline bounds.
func convert(size int, f func() error) error {
	if size >= largeMessage {
		return loop.Blocking(f)
	}
	return f()
}
