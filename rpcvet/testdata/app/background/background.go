// Package background has helpers that know nothing of rpcgen.
package background

import (
	"context"
	"sync"
)

func Run(f func()) { go f() }

func Detach(ctx context.Context) context.Context { return context.WithoutCancel(ctx) }

func Start[T any](ctx context.Context, f func(context.Context) T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- f(ctx) }()
	return result
}

func First[T any](results <-chan T) T { return <-results }

type Lazy[T any] struct {
	once  sync.Once
	value T
}

func (l *Lazy[T]) Get(load func() T) T {
	l.once.Do(func() { l.value = load() })
	return l.value
}

// Job is registered by package contexts.
type Job struct{ Work func(context.Context) }

func (j Job) Get(ctx context.Context, _ string) (string, error) {
	go j.Work(ctx)
	return "", nil
}
