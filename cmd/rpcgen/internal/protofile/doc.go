// Package protofile is the front end for .proto files. It needs no protoc.
//
// [Sources.Compile] turns source files into a [Set] of descriptors, which is also what
// protoc hands a plugin. [Set.Bind] gives each file its Go package, and the
// [Binding] then yields the model of a file's services and the standard
// *.pb.go of its messages.
package protofile
