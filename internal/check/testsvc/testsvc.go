// Package testsvc holds the services that the runtime's tests call.
package testsvc

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

//go:generate go tool rpcgen .

// Probe has a method of every shape.
//
//rpcgen:service
type Probe interface {
	Echo(ctx context.Context, data []byte) ([]byte, error)
	//rpcgen:idempotent
	Read(ctx context.Context, data []byte) ([]byte, error)
	//rpcgen:oneway
	Note(ctx context.Context, data []byte) error
	Download(ctx context.Context, data []byte) iter.Seq2[[]byte, error]
	Upload(ctx context.Context, items iter.Seq2[[]byte, error]) ([]byte, error)
	Chat(ctx context.Context, items iter.Seq2[[]byte, error]) iter.Seq2[[]byte, error]
}

// Other is a second service, to put on another loop.
//
//rpcgen:service
type Other interface {
	Echo(ctx context.Context, data []byte) ([]byte, error)
}

// ErrMissing is a marked variable.
//
//rpcgen:error
var ErrMissing = errors.New("missing")

// QuotaError is a marked type.
//
//rpcgen:error
type QuotaError struct{ Limit int }

func (e *QuotaError) Error() string { return fmt.Sprintf("over the quota of %d", e.Limit) }

// Funcs implements both services. Without functions, it echoes.
type Funcs struct {
	// Call serves Echo, Read and Note.
	Call       func(ctx context.Context, data []byte) ([]byte, error)
	OnDownload func(ctx context.Context, data []byte, yield func([]byte, error) bool)
	OnUpload   func(ctx context.Context, items iter.Seq2[[]byte, error]) ([]byte, error)
}

// Echo implements Probe and Other.
func (f Funcs) Echo(ctx context.Context, data []byte) ([]byte, error) {
	if f.Call == nil {
		return data, nil
	}
	return f.Call(ctx, data)
}

// Read implements Probe.
func (f Funcs) Read(ctx context.Context, data []byte) ([]byte, error) { return f.Echo(ctx, data) }

// Note implements Probe.
func (f Funcs) Note(ctx context.Context, data []byte) error {
	_, err := f.Echo(ctx, data)
	return err
}

// Download implements Probe.
func (f Funcs) Download(ctx context.Context, data []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if f.OnDownload == nil {
			yield(data, nil)
			return
		}
		f.OnDownload(ctx, data, yield)
	}
}

// Upload implements Probe. Without a function, it joins the items.
func (f Funcs) Upload(ctx context.Context, items iter.Seq2[[]byte, error]) (joined []byte, _ error) {
	if f.OnUpload != nil {
		return f.OnUpload(ctx, items)
	}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		joined = append(joined, item...)
	}
	return joined, nil
}

// Chat implements Probe.
func (Funcs) Chat(_ context.Context, items iter.Seq2[[]byte, error]) iter.Seq2[[]byte, error] {
	return items
}
