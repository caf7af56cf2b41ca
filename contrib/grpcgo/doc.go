// Package grpcgo runs the code that protoc-gen-go-grpc generates over rpcgen's own
// protocol. Nothing is generated again, and handlers, clients and middleware stay as they are:
//
//	pb.RegisterStoreServer(grpcgo.NewRegistrar(node, serverOptions...), server)
//	store := pb.NewStoreClient(grpcgo.NewConn(node.Peer(addr), dialOptions...))
//
// Calls behave as they do on grpc-go: errors are those of package status, metadata
// is that of package metadata, and a handler's context ends when it returns.
// Either side can also be rpcgen's stubs for the same .proto file.
//
// The options are grpc-go's own. Those that concern calls are honoured, such as
// interceptors, stats handlers, per-RPC credentials, size limits and codecs. Those that
// concern HTTP/2 connections are refused, since connections belong to the node.
// So is a version of grpc-go that has changed something this package relies on.
package grpcgo
