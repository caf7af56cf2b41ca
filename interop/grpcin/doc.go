// Package grpcin tests the gRPC bridge's handler with other projects' clients:
// grpc-go's interoperability cases, grpcurl, curl and Python's grpcio.
//
// The tests need grpcurl, curl and protoc on the PATH, and a Python with the
// modules grpc and google.protobuf: python3, or the one that $PYTHON names.
package grpcin
