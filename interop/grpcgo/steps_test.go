package grpcgo

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/interop"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/internal/check/manual"
	"github.com/rpcgen/rpcgen/interop/internal/testservice/grpc_testingrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Each of the page's blocks is in the next test, word for word.
func TestThePageShowsTheStepsThatAreRun(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	source := words(manual.Read(t, "steps_test.go"))
	for _, block := range manual.Blocks(t, "../../docs/from-grpc.md") {
		if block.Language == "go" && !strings.Contains(source, words(block.Text)) {
			t.Errorf("no step has the block at line %d", block.Line)
		}
	}
}

func TestTheStepsOfAMove(t *testing.T) {
	if err := move(t); err != nil {
		t.Fatal(err)
	}
}

func selfSigned() *tls.Config {
	borrowed := httptest.NewTLSServer(nil)
	defer borrowed.Close()
	roots := x509.NewCertPool()
	roots.AddCert(borrowed.Certificate())
	return &tls.Config{Certificates: borrowed.TLS.Certificates, RootCAs: roots}
}

func move(t *testing.T) error {
	var (
		ctx, config   = t.Context(), selfSigned()
		impl, creds   = interop.NewTestServer(), credentials.NewTLS(config)
		serverOptions = []grpc.ServerOption{grpc.MaxRecvMsgSize(8 << 20)}
		dialOptions   = []grpc.DialOption{grpc.WithUserAgent("mover")}
		listener      = must(net.Listen("tcp", "127.0.0.1:0"))
		grpcAddr      = listener.Addr().String()
		nodeAddr      = "127.0.0.1:0"
		keyFile       = filepath.Join(t.TempDir(), "cluster.key")
	)
	key := rpc.NewKey()
	check(key.Save(keyFile))

	server := grpc.NewServer(append(serverOptions, grpc.Creds(creds))...)
	pb.RegisterTestServiceServer(server, impl)
	go server.Serve(listener) //nolint:errcheck // as on the page

	conn, err := grpc.NewClient(grpcAddr, append(dialOptions, grpc.WithTransportCredentials(creds))...)
	client := pb.NewTestServiceClient(conn)

	check(err)
	defer server.Stop()
	defer conn.Close()
	runCases(ctx, client)

	newNode := func() (made *rpc.Node) {
		check(func() error {
			key, err := rpc.LoadKey(keyFile)
			if err != nil {
				return err
			}
			node, err := rpc.NewNode(key)
			made = node
			return err
		}())
		t.Cleanup(func() { made.Close() })
		return made
	}
	node := newNode()

	pb.RegisterTestServiceServer(grpcgo.NewRegistrar(node, serverOptions...), impl)
	err = node.Listen(nodeAddr)

	check(err)
	runCases(ctx, client)
	nodeAddr, node = node.Addr(), newNode()

	client = pb.NewTestServiceClient(grpcgo.NewConn(node.Peer(nodeAddr), dialOptions...))

	server.Stop()
	runCases(ctx, client)

	everyone := grpc_testingrpc.NewTestServiceBroadcast(node.Group(nodeAddr))
	replies, err := everyone.EmptyCall(ctx, nil).Quorum(ctx, 1)

	if len(replies) != 1 {
		t.Errorf("the broadcast gave %v, %v", replies, err)
	}

	// The bridge, in both directions: a rewritten service passes calls on to the first.
	rewritten := relay{grpc_testingrpc.NewTestServiceClient(node.Peer(nodeAddr))}
	server, listener = grpc.NewServer(grpc.Creds(creds)), must(net.Listen("tcp", "127.0.0.1:0"))
	grpcAddr = listener.Addr().String()

	export := grpc_testingrpc.RegisterTestService(node, rewritten, rpc.Parallel)
	err = grpcbridge.Mount(server, node, []*rpc.Export{export})

	check(err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	node, err = rpc.NewNode(key, grpcbridge.Outbound(grpcbridge.TLS(config)))
	stub := grpc_testingrpc.NewTestServiceClient(node.Peer("grpc://" + grpcAddr))

	check(err)
	defer node.Close()
	_, err = stub.UnaryCall(ctx, nil)
	return err
}
