// Package grpcbridge connects a node to gRPC, in both directions.
//
// [NewHandler] serves chosen services of a node to clients of gRPC, gRPC-Web and
// Connect, with reflection and health checks. In the other direction, stubs call
// gRPC servers at grpc:// addresses.
//
// Codes, error text, deadlines, cancellation, metadata and streams carry over.
// The manual's page docs/grpc.md has the details.
package grpcbridge
