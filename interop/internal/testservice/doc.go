// Package testservice holds, in its subfolder, rpcgen's stubs for the services
// that gRPC's interoperability tests call. Their messages are grpc-go's.
package testservice

//go:generate go run ./generate
