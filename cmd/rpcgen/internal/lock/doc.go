// Package lock keeps a Go package's <package>.rpc.proto: the file that fixes its
// service names and field numbers, and describes them to other languages.
//
// The lock is a proto2 file, since proto2 alone lets a string hold any bytes and
// is read by every protobuf tool. What protobuf cannot say, such as the width of
// an integer or that a method is one-way, stands in comments that open with
// "rpcgen" and a colon.
package lock
