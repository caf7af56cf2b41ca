// Package grpcgo tests contrib/grpcgo with other people's code: grpc-go's interoperability
// cases, go-grpc-middleware and otelgrpc. It also runs the steps of docs/from-grpc.md.
package grpcgo
