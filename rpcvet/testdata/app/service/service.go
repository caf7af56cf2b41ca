// Package service has implementations that package wiring registers.
package service

import (
	"context"
	"time"

	"example.com/app/api"
	"example.com/app/storage"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type store struct{ backend storage.Backend }

func New(backend storage.Backend) api.Store { return &store{backend} }

func (s *store) Get(_ context.Context, key string) (string, error) { return s.backend.Load(key) }

type Slow struct{}

func (Slow) Get(context.Context, string) (string, error) {
	time.Sleep(time.Second)
	return "", nil
}

type Option func(*Hooked)

func WithHook(hook func()) Option { return func(h *Hooked) { h.hook = hook } }

type Hooked struct{ hook func() }

func NewHooked(options ...Option) (*Hooked, error) {
	h := &Hooked{}
	for _, option := range options {
		option(h)
	}
	return h, nil
}

func (h *Hooked) Get(context.Context, string) (string, error) {
	h.hook()
	return "", nil
}

func Serve(node *rpc.Node, impl api.Store, mode rpc.Mode) { api.RegisterStore(node, impl, mode) }

// Start is reported here, and not again where it is called.
func Start(node *rpc.Node) {
	node.Go(func(context.Context) {
		time.Sleep(1) // want `time.Sleep blocks`
	})
}
