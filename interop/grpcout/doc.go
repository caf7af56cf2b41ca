// Package grpcout tests stubs that call grpc-go's servers through contrib/grpcbridge.
package grpcout
