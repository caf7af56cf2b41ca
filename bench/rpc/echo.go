package main

import "context"

//go:generate go tool rpcgen .

// Echo is the service that the benchmark calls.
//
//rpcgen:service
type Echo interface {
	// Echo returns its argument.
	Echo(ctx context.Context, payload []byte) ([]byte, error)
}

type echoService struct{}

func (echoService) Echo(_ context.Context, payload []byte) ([]byte, error) { return payload, nil }
