// Package tagged has two generated files that use the same type.
package tagged

import "context"

type Span struct{ Name string }

//rpcgen:service
type Always interface {
	Record(ctx context.Context, spans []Span) error
}
