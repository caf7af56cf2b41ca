// Package wire encodes Go values in the protobuf wire format, without
// reflection.
//
// Programs use four of its names. A [Codec] marshals one type: mark a type
// Event with //rpcgen:message, and EventCodec() returns its codec. [Options]
// and [ErrTooLarge] concern the size limit. An [Unknown] field lets a struct
// pass on fields that it does not declare.
//
// The rest is what generated codecs are made of.
//
// # Limits
//
// A message has at most [Options.MaxSize] bytes and nests at most 10,000 deep;
// past either, encoding and decoding fail, so a pointer cycle is an error.
// Decoding any bytes takes time in proportion to their length and to the memory
// allocated, which is at most 8 times the size limit. What a type's own
// UnmarshalBinary or UnmarshalText method spends comes on top.
package wire
