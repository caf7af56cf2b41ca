//go:build !lean

package tagged

import "context"

//rpcgen:service
type Usually interface {
	Last(ctx context.Context) (Span, error)
}
