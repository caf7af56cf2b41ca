// Package sample has the name of its neighbour, and so have some of its messages.
package sample

import (
	"context"
	"iter"
)

//go:generate go tool rpcgen .

// Shop sells tableware.
//
//rpcgen:service
type Shop interface {
	Pack(ctx context.Context, order MenuTotalRequest, dishes iter.Seq2[Dish, error]) (Safe, error)
}

// A Dish is made of china.
type Dish struct{ Inches float64 }

// A MenuTotalRequest is named as the parameters of a method next door.
type MenuTotalRequest struct{ Label string }

// A Safe is named as a service next door.
type Safe struct{ Dishes map[string]Dish }

// Packer implements Shop.
type Packer struct{}

// Pack keeps the last dish.
func (Packer) Pack(_ context.Context, order MenuTotalRequest, dishes iter.Seq2[Dish, error]) (Safe, error) {
	safe := Safe{Dishes: map[string]Dish{}}
	for dish, err := range dishes {
		if err != nil {
			return Safe{}, err
		}
		safe.Dishes[order.Label] = dish
	}
	return safe, nil
}
