package main

import (
	"context"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/durable"
)

// A Height is what a fiber and its steps take and return.
//
//rpcgen:message
type Height struct{ N int64 }

func startFibers(j rig.Job, count func()) workflowFunc {
	node := listen(j)
	m := join(node, newStore(j, node), durable.Config{})
	climb := durable.Register(m, "climb", HeightCodec(), HeightCodec(), func(ctx context.Context, h Height) (_ Height, err error) {
		for i := 0; i < stepsEach && err == nil; i++ {
			h, err = durable.Step(ctx, "add", HeightCodec(), func(context.Context, string) (Height, error) {
				count()
				return Height{h.N + 1}, nil
			})
		}
		return h, err
	})
	return func(id string, input int64) (int64, error) {
		if err := climb.Start(context.Background(), id, Height{input}); err != nil {
			return 0, err
		}
		h, err := climb.Await(context.Background(), id)
		return h.N, err
	}
}
