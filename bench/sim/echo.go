// Package sim measures the simulator. It is a test because a synctest bubble needs one:
//
//	go -C bench test ./sim -v -count=1 -measure
package sim

import "context"

//go:generate go tool rpcgen .

// Echo returns what it is given.
//
//rpcgen:service
type Echo interface {
	Echo(ctx context.Context, data []byte) ([]byte, error)
}
