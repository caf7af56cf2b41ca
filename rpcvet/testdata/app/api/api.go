package api

import (
	"context"
	"iter"
)

//rpcgen:service
type Store interface {
	Get(ctx context.Context, key string) (string, error)
}

//rpcgen:service
type Feed interface {
	Watch(ctx context.Context, prefix string) iter.Seq2[string, error]
	Upload(ctx context.Context, lines iter.Seq2[string, error]) (int, error)
	//rpcgen:oneway
	Touch(ctx context.Context, key string) error
}

// Getter makes a Store of a function.
type Getter func(ctx context.Context, key string) (string, error)

func (g Getter) Get(ctx context.Context, key string) (string, error) { return g(ctx, key) }
