// Package gen turns the model of package idl into Go source: for each service
// its four stubs and its registration, and for each message its codec.
//
// The output is formatted, and the same for the same model. It holds no logic
// of its own: a stub is one call into runtime/stub, and a codec is one call
// into runtime/wire for each field.
//
// This package is a part of the rpcgen command, and its API may change in any release.
package gen
