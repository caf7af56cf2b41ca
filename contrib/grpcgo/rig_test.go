package grpcgo_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type (
	request  = pb.SimpleRequest
	response = pb.SimpleResponse
	ask      = pb.StreamingOutputCallRequest
	item     = pb.StreamingOutputCallResponse
	part     = pb.StreamingInputCallRequest
	total    = pb.StreamingInputCallResponse

	downStream = pb.TestService_StreamingOutputCallServer
	upStream   = pb.TestService_StreamingInputCallServer
	bothStream = pb.TestService_FullDuplexCallServer
)

const (
	unaryPath = "/grpc.testing.TestService/UnaryCall"
	downPath  = "/grpc.testing.TestService/StreamingOutputCall"
)

// A script is a service with a method of each shape.
type script struct {
	pb.UnimplementedTestServiceServer
	unary func(context.Context, *request) (*response, error)
	down  func(*ask, downStream) error
	up    func(upStream) error
	both  func(bothStream) error
}

func (s *script) UnaryCall(ctx context.Context, r *request) (*response, error) {
	return s.unary(ctx, r)
}
func (s *script) StreamingOutputCall(r *ask, stream downStream) error { return s.down(r, stream) }
func (s *script) StreamingInputCall(stream upStream) error            { return s.up(stream) }
func (s *script) FullDuplexCall(stream bothStream) error              { return s.both(stream) }

func payload(size int) *pb.Payload { return &pb.Payload{Body: make([]byte, size)} }

func mirror(_ context.Context, r *request) (*response, error) {
	return &response{Payload: r.Payload}, nil
}

func echo(s bothStream) error {
	for {
		r, err := s.Recv()
		if err == io.EOF { //nolint:errorlint // as programs for gRPC have it
			return nil
		}
		if err == nil {
			err = s.Send(&item{Payload: r.Payload})
		}
		if err != nil {
			return err
		}
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A cluster makes nodes that trust each other, on loopback.
type cluster struct {
	t       *testing.T
	key     *rpc.Key
	options []rpc.NodeOption
}

func newCluster(t *testing.T, options ...rpc.NodeOption) *cluster {
	return &cluster{t, rpc.NewKey(), append(options, rpc.Logger(slog.New(slog.DiscardHandler)))}
}

func (c *cluster) node(more ...rpc.NodeOption) *rpc.Node {
	node := must(rpc.NewNode(c.key, slices.Concat(c.options, more)...))
	c.t.Cleanup(func() { node.Close() })
	return node
}

func (c *cluster) serve(s pb.TestServiceServer, options ...grpc.ServerOption) *rpc.Node {
	node := c.node()
	pb.RegisterTestServiceServer(grpcgo.NewRegistrar(node, options...), s)
	check(node.Listen("127.0.0.1:0"))
	return node
}

// serveGRPC returns the address of a server of grpc-go.
func serveGRPC(t *testing.T, register func(*grpc.Server), options ...grpc.ServerOption) string {
	server, listener := grpc.NewServer(options...), must(net.Listen("tcp", "127.0.0.1:0"))
	register(server)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func dialGRPC(t *testing.T, addr string, options ...grpc.DialOption) *grpc.ClientConn {
	conn := must(grpc.NewClient("passthrough:///"+addr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...))
	t.Cleanup(func() { conn.Close() })
	return conn
}

type closingConn interface {
	grpc.ClientConnInterface
	io.Closer
}

// A trial is one run of a scenario, on grpc-go or on the adapters.
type trial struct {
	script
	serverOptions []grpc.ServerOption
	dialOptions   []grpc.DialOption
	ctx           context.Context
	conn          closingConn
	stopServer    func()
	// unmountable says that the options would also have to be those of a server that the service is mounted on.
	unmountable bool

	connect func(*trial)
	mu      sync.Mutex
	notes   map[string][]string
}

// start serves the script with the options that have been set.
func (r *trial) start() pb.TestServiceClient {
	r.connect(r)
	return pb.NewTestServiceClient(r.conn)
}

// note records what was seen. Only the notes of one topic have an order.
func (r *trial) note(topic string, seen ...any) {
	for i, v := range seen {
		if md, ok := v.(metadata.MD); ok {
			seen[i] = spell(md)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes[topic] = append(r.notes[topic], strings.TrimSpace(fmt.Sprintln(seen...)))
}

// spell leaves out the keys that belong to HTTP/2.
func spell(md metadata.MD) string {
	own := map[string][]string(md.Copy())
	maps.DeleteFunc(own, func(key string, _ []string) bool {
		return key == "content-type" || key == "user-agent" || key == ":authority" || strings.HasPrefix(key, "grpc-")
	})
	return fmt.Sprintf("%q", own)
}

func (r *trial) transcript() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	for _, topic := range slices.Sorted(maps.Keys(r.notes)) {
		for _, line := range r.notes[topic] {
			fmt.Fprintf(&text, "%s: %.300s\n", topic, line)
		}
	}
	return text.String()
}

// compare runs a scenario on grpc-go, and wants the same notes from the adapters, and from a registrar's service that is mounted on grpc-go.
func compare(t *testing.T, scenario func(*trial)) {
	t.Helper()
	mountable := true
	run := func(connect func(*trial)) string {
		r := &trial{script: script{unary: mirror, both: echo}, ctx: t.Context(), connect: connect, notes: map[string][]string{}}
		scenario(r)
		mountable = !r.unmountable
		return r.transcript()
	}
	want := run(func(r *trial) {
		r.conn = dialGRPC(t, serveGRPC(t, func(server *grpc.Server) {
			pb.RegisterTestServiceServer(server, &r.script)
			r.stopServer = server.Stop
		}, r.serverOptions...), r.dialOptions...)
	})
	if want == "" {
		t.Fatal("the scenario notes nothing")
	}
	t.Logf("on grpc-go %s:\n%s", grpc.Version, want)
	for name, transport := range map[string]rpc.NodeOption{"QUIC": rpc.OverQUIC(), "TCP": rpc.OverTCP()} {
		got := run(func(r *trial) {
			c := newCluster(t, transport)
			server := c.serve(&r.script, r.serverOptions...)
			r.conn, r.stopServer = grpcgo.NewConn(c.node().Peer(server.Addr()), r.dialOptions...), func() { server.Close() }
		})
		if got != want {
			t.Errorf("over %s:\n%s", name, got)
		}
	}
	if !mountable {
		return
	}
	got := run(func(r *trial) {
		node := newCluster(t).node()
		registrar := grpcgo.NewRegistrar(node, r.serverOptions...)
		pb.RegisterTestServiceServer(registrar, &r.script)
		r.conn = dialGRPC(t, serveGRPC(t, func(server *grpc.Server) {
			check(grpcbridge.Mount(server, node, registrar.Exports()))
			r.stopServer = server.Stop
		}), r.dialOptions...)
	})
	if got != want {
		t.Errorf("mounted:\n%s", got)
	}
}
