// Package library is a service written as a Go interface, for other languages to call.
package library

import (
	"context"
	"iter"
	"time"
)

//go:generate go tool rpcgen .

// Library has a method of every shape.
//
//rpcgen:service
type Library interface {
	Find(ctx context.Context, title string) (Book, error)
	Browse(ctx context.Context, count int32) iter.Seq2[Book, error]
	Donate(ctx context.Context, donor string, books iter.Seq2[Book, error]) (thanks string, err error)
	Shout(ctx context.Context, titles iter.Seq2[string, error]) iter.Seq2[string, error]
	//rpcgen:oneway
	Suggest(ctx context.Context, title string) error
}

// A Book has fields of several kinds.
type Book struct {
	Title  string
	Pages  int64
	Tags   []string
	Copies map[string]int32
	Added  time.Time
}
