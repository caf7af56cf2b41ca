package page

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	pb "google.golang.org/grpc/interop/grpc_testing"
)

var (
	impl                        pb.TestServiceServer
	rewritten                   grpc_testingrpc.TestService
	client                      pb.TestServiceClient
	server                      *grpc.Server
	serverOptions               []grpc.ServerOption
	dialOptions                 []grpc.DialOption
	creds                       credentials.TransportCredentials
	config                      *tls.Config
	listener                    net.Listener
	grpcAddr, nodeAddr, keyFile string
)

var key *rpc.Key
