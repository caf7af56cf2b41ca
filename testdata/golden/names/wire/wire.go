// Package wire has the name of a package that generated code imports.
package wire

import "context"

type Gauge struct{ Millimetres float32 }

// Base lets a package that hides the name error have methods that return it.
type Base[T any] interface {
	Pair(ctx context.Context, done T, resp, stub int) (s T, unpack int, err error)
}

type Error = error
