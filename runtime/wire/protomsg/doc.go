// Package protomsg lets generated codecs carry messages that a protobuf compiler
// generated. It is apart from package wire so that only programs with such
// messages link protobuf.
//
// A message goes through its vtprotobuf methods if it has them, and through
// package proto otherwise, except that this package decodes ordinary fields
// itself, with fewer allocations. Either way a message is held to wire's limits
// on size, depth and memory, and a pointer cycle is an error.
package protomsg
