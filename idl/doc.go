// Package idl is the one validated model of services and types. A front end
// fills it from Go source or from .proto files, and the generator reads it
// without knowing which of them ran.
//
// The model settles how each Go value is laid out in protobuf's wire format;
// see [Kind] and [Form]. That layout is permanent, because stored messages and
// running peers depend on it.
//
// This package is a part of the rpcgen command, and its API may change in any release.
package idl
