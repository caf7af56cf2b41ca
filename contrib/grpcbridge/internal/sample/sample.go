// Package sample holds services for the bridge's tests and examples.
package sample

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

// Menu is for the public.
//
//rpcgen:service
type Menu interface {
	Get(ctx context.Context, name string) (Dish, error)
	Total(ctx context.Context, tip int32, dishes iter.Seq2[Dish, error]) (cents int32, err error)
}

// Safe is not.
//
//rpcgen:service
type Safe interface {
	Open(ctx context.Context, with Combination) error
}

// A Dish is on the menu.
type Dish struct {
	Name  string
	Cents int32
	Since time.Time
}

// A Combination is used by Safe alone.
type Combination struct{ Digits []int32 }

// ErrClosed is for outside opening hours.
//
//rpcgen:error
var ErrClosed = errors.New("the kitchen is closed")

// SoldOut says what to order instead.
//
//rpcgen:error
type SoldOut struct{ Instead string }

func (*SoldOut) Error() string { return "sold out" }

// Kitchen implements both services.
type Kitchen struct{}

// Get knows one dish.
func (Kitchen) Get(_ context.Context, name string) (Dish, error) {
	if name != "soup" {
		return Dish{}, rpc.Errorf(rpc.NotFound, "there is no %s", name)
	}
	return Dish{Name: name, Cents: 450}, nil
}

// Total adds up the dishes and the tip.
func (Kitchen) Total(_ context.Context, tip int32, dishes iter.Seq2[Dish, error]) (int32, error) {
	for dish, err := range dishes {
		if err != nil {
			return 0, err
		}
		tip += dish.Cents
	}
	return tip, nil
}

// Open takes any combination.
func (Kitchen) Open(context.Context, Combination) error { return nil }
