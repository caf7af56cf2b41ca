// Package shelf holds a service from a .proto file, for the bridge's tests.
package shelf

//go:generate go tool rpcgen shelf.proto
