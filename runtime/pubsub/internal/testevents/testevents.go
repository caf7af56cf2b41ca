// Package testevents has the types of the events in the tests and examples.
package testevents

import (
	"context"
	"net/netip"
	"time"
)

//go:generate go tool rpcgen .

// An Order is something bought.
//
//rpcgen:message
type Order struct {
	ID       int
	Total    float64
	Customer *Customer
	Note     string
}

// A Customer buys.
type Customer struct{ Country string }

// A Refund is money paid back.
//
//rpcgen:message
type Refund struct{ Order int }

// A Count is a message that is no struct.
//
//rpcgen:message
type Count int

// Kinds has a field of each kind that a filter treats differently.
//
//rpcgen:message
type Kinds struct {
	Customer
	Flag     bool
	Small    int8
	Big      uint64
	Ratio    float32
	Wait     time.Duration
	Optional *int32
	Next     *Kinds
	Tags     []string
	Addr     netip.Addr
	Level    Level
	Skipped  int `rpc:"-"`
	At       time.Time
	Due      *Date
}

// A Date travels as a time.
type Date time.Time

// A Level travels as text.
type Level int

// MarshalText returns a star for each level.
func (l Level) MarshalText() ([]byte, error) { return []byte("**********"[:max(0, min(l, 10))]), nil }

// UnmarshalText counts the stars.
func (l *Level) UnmarshalText(text []byte) error {
	*l = Level(len(text))
	return nil
}

// A Shop is a service on the same node as a component.
//
//rpcgen:service
type Shop interface {
	Buy(ctx context.Context) error
}
