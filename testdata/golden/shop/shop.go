// Package shop has a service with every shape of method.
package shop

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
)

type Item struct {
	Name  string
	Cents int64
	Added time.Time
}

//rpcgen:error
var ErrClosed = errors.New("the shop is closed")

//rpcgen:error
type SoldOut struct {
	Name string
	Back time.Duration
}

func (e *SoldOut) Error() string { return fmt.Sprintf("%s is sold out", e.Name) }

//rpcgen:error
type Status int

func (s Status) Error() string { return fmt.Sprint("status ", int(s)) }

// Shop sells items.
//
//rpcgen:service
type Shop interface {
	// Get returns the item with the given name.
	//
	// A comment stays a comment: */ "quotes" `backquotes` %d
	// go:generate false
	//
	//	indented()
	//
	//rpcgen:idempotent
	Get(ctx context.Context, name string) (Item, error)
	Put(ctx context.Context, item *Item) error
	// Range returns the lowest and highest price.
	Range(ctx context.Context) (low, high int64, err error)
	Total(ctx context.Context, discount int, names ...string) (int64, error)
	Swap(context.Context, string, int) (int, string, error)
	//rpcgen:oneway
	Visit(ctx context.Context, names ...string) error

	List(ctx context.Context, prefix string) iter.Seq2[*Item, error]
	Stock(ctx context.Context, items iter.Seq2[Item, error], markup int64) (count int, cents int64, err error)
	Price(ctx context.Context, names iter.Seq2[string, error]) iter.Seq2[int64, error]
}
