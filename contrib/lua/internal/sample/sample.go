// Package sample is a service that the tests call from Lua.
package sample

import (
	"context"
	"iter"
	"net/netip"
	"time"
)

//go:generate go tool rpcgen .

// A Record has a field of each sort that Lua finds hard.
type Record struct {
	UserID  int64
	OSName  string
	Count   uint64
	Ratio   float64
	Done    bool
	Data    []byte
	When    time.Time
	Wait    time.Duration
	Addr    netip.Addr
	Tags    []string
	Maybe   []*Point
	ByID    map[int64]string
	ByName  map[string]*Point
	ByPoint map[Point]bool
	Behind  *[]string
	Shape   Shape
	Extra   map[string]any
	Next    *Record
}

// A Point is also a Shape.
type Point struct{ X, Y int8 }

// A Shape is a union.
//
//rpcgen:union
type Shape interface{ isShape() }

func (*Point) isShape() {}

// Desk takes records.
//
//rpcgen:service
type Desk interface {
	Echo(ctx context.Context, record Record) (Record, error)
	Divide(ctx context.Context, a, b int) (quotient, rest int, err error)
	Sleep(ctx context.Context, d time.Duration) error
	Count(ctx context.Context, to int) iter.Seq2[int, error]
	Repeat(ctx context.Context, record Record, times int) iter.Seq2[Record, error]
}
