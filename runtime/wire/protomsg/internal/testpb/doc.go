// Package testpb has messages for the tests of package protomsg.
package testpb

//go:generate go tool rpcgen fields.proto
