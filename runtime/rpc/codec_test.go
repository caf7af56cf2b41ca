package rpc_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/stub"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// picky cannot encode "unwritable", and cannot decode "unreadable".
var picky = wire.NewCodec(func(dst []byte, text string, _ wire.Options) ([]byte, error) {
	if text == "unwritable" {
		return nil, errors.New(text)
	}
	return append(dst, text...), nil
}, func(data []byte, _ wire.Options) (string, error) {
	if string(data) == "unreadable" {
		return "", errors.New("unreadable")
	}
	return string(data), nil
})

func TestABadMessageIsTheFaultOfTheSideThatMadeIt(t *testing.T) {
	service := stub.NewService(stub.ServiceSpec{Name: "Prefixes"})
	one := stub.NewUnary(service, stub.UnarySpec[string, string]{Name: "One", Request: picky, Response: picky})
	many := stub.NewServerStream(service, stub.ServerStreamSpec[string, string]{Name: "Many", Request: picky, Out: picky})
	runWorld(t, false, func(w *world) {
		server := w.node()
		stub.Register(server, service, rpc.OnLoop, nil,
			one.Handle(func(_ context.Context, word string) (string, error) { return "un" + word, nil }),
			many.Handle(func(_ context.Context, word string) iter.Seq2[string, error] {
				return func(yield func(string, error) bool) { yield("un"+word, nil) }
			}))
		w.ok(server.Listen(":0"))
		peer := w.peer(server)
		for word, want := range map[string]rpc.Code{
			"writable": rpc.Internal, "readable": rpc.Internal, "unwritable": rpc.InvalidArgument, "unreadable": rpc.InvalidArgument,
		} {
			_, err := one.Call(w.ctx, peer, word)
			w.fails(err, want, want == rpc.InvalidArgument, word)
			for _, err = range many.Call(w.ctx, peer, word) {
			}
			w.fails(err, want, want == rpc.InvalidArgument, word)
		}
		if log := w.log.all(); len(log) != 2 || !strings.Contains(log[0], "Prefixes/One: unwritable") || !strings.Contains(log[1], "Prefixes/Many: unwritable") {
			w.Errorf("the log has %q", log)
		}
	})
}
