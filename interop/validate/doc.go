// Package validate checks the manual's inspector with the real protovalidate.
package validate

//go:generate go tool rpcgen signup.proto
