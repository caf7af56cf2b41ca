package grpcgo_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestAGroupIsATarget(t *testing.T) {
	c := newCluster(t)
	caller, servers := c.node(), []*rpc.Node{c.serve(&script{unary: mirror, both: echo}), c.serve(&script{unary: mirror, both: echo})}
	client := pb.NewTestServiceClient(grpcgo.NewConn(caller.Group(servers[0].Addr(), servers[1].Addr())))
	reached := func() map[string]bool {
		seen := map[string]bool{}
		for range 2 {
			var p peer.Peer
			must(client.UnaryCall(t.Context(), nil, grpc.Peer(&p)))
			seen[p.Addr.String()] = true
		}
		for range 2 {
			s := must(client.FullDuplexCall(t.Context()))
			check(s.Send(new(ask)))
			must(s.Recv())
			p, _ := peer.FromContext(s.Context())
			seen[p.Addr.String()] = true
			check(s.CloseSend())
			if _, err := s.Recv(); !errors.Is(err, io.EOF) {
				t.Fatal(err)
			}
		}
		return seen
	}
	for _, server := range servers {
		check(caller.Peer(server.Addr()).Connect(t.Context()))
	}
	if seen := reached(); len(seen) != 2 {
		t.Errorf("the calls reached %v", seen)
	}
	check(servers[0].Shutdown(t.Context()))
	if seen := reached(); len(seen) != 1 || !seen[servers[1].Addr()] {
		t.Errorf("after a shutdown, the calls reached %v", seen)
	}
}

func TestCallsFailFastUnlessTheyWaitForReady(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		server := w.Node("server", func(n *sim.Node) {
			pb.RegisterTestServiceServer(grpcgo.NewRegistrar(n.RPC()), &script{unary: mirror, both: echo})
		})
		server.Crash()
		w.Client("client", func(ctx context.Context, node *rpc.Node) error {
			for _, target := range []rpc.Target{node.Peer("server"), node.Group("server"), node.Group()} {
				client := pb.NewTestServiceClient(grpcgo.NewConn(target))
				_, err := client.UnaryCall(ctx, nil)
				wantCode(t, err, codes.Unavailable)
				_, err = client.StreamingOutputCall(ctx, nil)
				wantCode(t, err, codes.Unavailable)
				_, err = pb.NewTestServiceClient(grpcgo.NewConn(rpc.With(target, rpc.Timeout(time.Second)))).UnaryCall(ctx, nil, grpc.WaitForReady(true))
				wantCode(t, err, codes.DeadlineExceeded)
			}
			return nil
		})
		w.Wait()
		w.Client("patient", func(ctx context.Context, node *rpc.Node) error {
			_, err := pb.NewTestServiceClient(grpcgo.NewConn(node.Peer("server"))).UnaryCall(ctx, nil, grpc.WaitForReady(true))
			return err
		})
		w.Client("patient-group", func(ctx context.Context, node *rpc.Node) error {
			_, err := pb.NewTestServiceClient(grpcgo.NewConn(node.Group("server"))).FullDuplexCall(ctx, grpc.WaitForReady(true))
			return err
		})
		w.Sleep(10 * time.Second)
		server.Restart()
	}, sim.Seeds(4))
}

// Each seed is run again, and must do the same.
func TestSimulatedCallsSurviveFaults(t *testing.T) {
	pass := func(ctx context.Context, q any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		check(grpc.SetTrailer(ctx, metadata.Pairs("a", "1", "b", "2", "c", "3")))
		return next(ctx, q)
	}
	exchange := func(ctx context.Context, client pb.TestServiceClient) error {
		ctx, cancel := context.WithTimeout(metadata.NewOutgoingContext(ctx, metadata.Pairs("a", "1", "b", "2", "c", "3")), time.Second)
		defer cancel()
		var trailer metadata.MD
		if _, err := client.UnaryCall(ctx, nil, grpc.Trailer(&trailer)); err != nil || len(trailer) != 3 {
			return fmt.Errorf("with the trailer %v: %w", trailer, err)
		}
		s, err := client.FullDuplexCall(ctx)
		if err != nil {
			return err
		}
		_ = s.Send(&ask{Payload: payload(3)})
		_ = s.CloseSend()
		if _, err = s.Recv(); err != nil {
			return err
		}
		if _, err = s.Recv(); errors.Is(err, io.EOF) {
			return nil
		}
		return fmt.Errorf("at the end: %w", err)
	}
	sim.Run(t, func(w *sim.World) {
		for _, name := range []string{"a", "b"} {
			w.Node(name, func(n *sim.Node) {
				pb.RegisterTestServiceServer(grpcgo.NewRegistrar(n.RPC(), grpc.UnaryInterceptor(pass)), &script{unary: mirror, both: echo})
			})
		}
		w.Client("client", func(ctx context.Context, node *rpc.Node) error {
			conn := grpcgo.NewConn(node.Group("a", "b"), grpc.WithUserAgent("test"))
			defer conn.Close()
			for done := 0; done < 3; {
				switch err := exchange(ctx, pb.NewTestServiceClient(conn)); status.Code(err) {
				case codes.OK:
					done++
				case codes.Unavailable, codes.DeadlineExceeded:
					_ = loop.Sleep(ctx, 100*time.Millisecond)
				default:
					return err
				}
			}
			return nil
		})
		w.Chaos(sim.NetworkFaults)
	}, sim.Seeds(60), sim.Recheck(60))
}

func TestAConnLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := rpctest.NewNetwork(t)
		server := network.Node("server")
		pb.RegisterTestServiceServer(grpcgo.NewRegistrar(server, grpc.MaxRecvMsgSize(10)), &script{both: echo})
		s := must(pb.NewTestServiceClient(grpcgo.NewConn(network.Node("client").Peer(server.Addr()), grpc.WithUserAgent("test"))).FullDuplexCall(t.Context()))
		check(s.Send(new(ask)))
		must(s.Recv())
	})
}

func TestPeersHaveTheirTLSState(t *testing.T) {
	for _, transport := range []rpc.NodeOption{rpc.OverQUIC(), rpc.OverTCP()} {
		checkState := func(p *peer.Peer) {
			info := p.AuthInfo.(credentials.TLSInfo)
			if s := info.State; s.Version != tls.VersionTLS13 || s.CipherSuite == 0 || len(s.PeerCertificates) == 0 || info.SecurityLevel != credentials.PrivacyAndIntegrity {
				t.Errorf("the peer has %+v", info)
			}
		}
		c := newCluster(t, transport)
		server := c.serve(&script{unary: func(ctx context.Context, q *request) (*response, error) {
			p, _ := peer.FromContext(ctx)
			checkState(p)
			return &response{Username: strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), " ")}, nil
		}})
		for _, target := range []rpc.Target{c.node().Peer(server.Addr()), c.node().Group(server.Addr())} {
			var p peer.Peer
			reply := must(pb.NewTestServiceClient(grpcgo.NewConn(target)).UnaryCall(t.Context(), nil, grpc.Peer(&p), grpc.PerRPCCredentials(secret{})))
			if checkState(&p); reply.Username != "secret" {
				t.Errorf("the token arrived as %q", reply.Username)
			}
		}
	}
}

type secret struct{}

func (secret) RequireTransportSecurity() bool { return true }

func (secret) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	info, _ := credentials.RequestInfoFromContext(ctx)
	return map[string]string{"authorization": "secret"}, credentials.CheckSecurityLevel(info.AuthInfo, credentials.PrivacyAndIntegrity)
}

func TestAGRPCServerIsATargetButGetsNoSecretsInTheClear(t *testing.T) {
	addr := serveGRPC(t, func(s *grpc.Server) { pb.RegisterTestServiceServer(s, &script{unary: mirror, both: echo}) })
	client := pb.NewTestServiceClient(grpcgo.NewConn(newCluster(t).node(grpcbridge.Outbound()).Peer("grpc+plaintext://" + addr)))
	var p peer.Peer
	must(client.UnaryCall(t.Context(), nil, grpc.Peer(&p)))
	s := must(client.FullDuplexCall(t.Context()))
	check(s.Send(new(ask)))
	must(s.Recv())
	check(s.CloseSend())
	if _, err := s.Recv(); !errors.Is(err, io.EOF) || p.AuthInfo != nil {
		t.Errorf("the stream ended with %v, and the peer has %v", err, p.AuthInfo)
	}
	_, err := client.UnaryCall(t.Context(), nil, grpc.PerRPCCredentials(secret{}))
	wantCode(t, err, codes.Unauthenticated)
}

func TestAGRPCServersHeaderAndTrailerArrive(t *testing.T) {
	addr := serveGRPC(t, func(s *grpc.Server) {
		pb.RegisterTestServiceServer(s, &script{unary: func(ctx context.Context, _ *request) (*response, error) {
			return nil, errors.Join(grpc.SetHeader(ctx, metadata.Pairs("h", "1")), grpc.SetTrailer(ctx, metadata.Pairs("t", "2")))
		}})
	})
	client := pb.NewTestServiceClient(grpcgo.NewConn(newCluster(t).node(grpcbridge.Outbound()).Peer("grpc+plaintext://" + addr)))
	var header, trailer metadata.MD
	must(client.UnaryCall(t.Context(), nil, grpc.Header(&header), grpc.Trailer(&trailer)))
	if got := spell(header) + spell(trailer); got != `map["h":["1"]]map["t":["2"]]` {
		t.Errorf("got %s", got)
	}
}

func TestAnInterceptorCanPassACallToAnotherConnection(t *testing.T) {
	other := dialGRPC(t, serveGRPC(t, func(s *grpc.Server) { pb.RegisterTestServiceServer(s, &script{unary: mirror, both: echo}) }))
	client := pb.NewTestServiceClient(grpcgo.NewConn(rpctest.NewNetwork(t).Node("a").Peer("[fe80::1%nowhere]:1"),
		grpc.WithUnaryInterceptor(func(ctx context.Context, path string, q, reply any, _ *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			return invoke(ctx, path, q, reply, other, options...)
		}),
		grpc.WithStreamInterceptor(func(ctx context.Context, sd *grpc.StreamDesc, _ *grpc.ClientConn, path string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			return open(ctx, sd, other, path, options...)
		})))
	_, err := client.UnaryCall(t.Context(), nil)
	wantCode(t, err, codes.OK)
	_, err = client.FullDuplexCall(t.Context())
	wantCode(t, err, codes.OK)
}

func TestAStreamThatNobodyReadsIsFreedWithItsContext(t *testing.T) {
	c := newCluster(t, rpc.OverTCP(), rpc.Limit(rpc.Limits{Message: 100_000, Memory: 4 << 20}))
	server := c.serve(&script{down: func(_ *ask, s downStream) error {
		for range 2 {
			if err := s.Send(&item{Payload: payload(50_000)}); err != nil {
				return err
			}
		}
		return nil
	}})
	client := pb.NewTestServiceClient(grpcgo.NewConn(c.node().Peer(server.Addr())))
	for range 150 {
		ctx, cancel := context.WithCancel(t.Context())
		must(must(client.StreamingOutputCall(ctx, nil)).Recv())
		cancel()
	}
}

func TestAGroupRepeatsIdempotentCallsUnlessRetriesAreOff(t *testing.T) {
	const name = "retried.Store"
	if _, err := protoregistry.GlobalFiles.FindDescriptorByName(name); err != nil {
		var file descriptorpb.FileDescriptorProto
		check(prototext.Unmarshal([]byte(`name: "retried.proto" package: "retried" syntax: "proto3" message_type { name: "Key" }
			service { name: "Store" method { name: "Get" input_type: ".retried.Key" output_type: ".retried.Key" options { idempotency_level: IDEMPOTENT } } }`), &file))
		check(protoregistry.GlobalFiles.RegisterFile(must(protodesc.NewFile(&file, nil))))
	}
	var calls atomic.Int32
	network := rpctest.NewNetwork(t)
	caller := network.Node("caller")
	group := caller.Group()
	for _, member := range []*rpc.Node{network.Node("a"), network.Node("b")} {
		grpcgo.NewRegistrar(member).RegisterService(&grpc.ServiceDesc{ServiceName: name, Methods: []grpc.MethodDesc{{
			MethodName: "Get",
			Handler: func(any, context.Context, func(any) error, grpc.UnaryServerInterceptor) (any, error) {
				calls.Add(1)
				return nil, status.Error(codes.Unavailable, "busy")
			},
		}}}, nil)
		group.Add(caller.Peer(member.Addr()))
	}
	for want, conn := range map[int32]*grpcgo.Conn{2: grpcgo.NewConn(group), 1: grpcgo.NewConn(group, grpc.WithDisableRetry())} {
		wantCode(t, conn.Invoke(t.Context(), "/"+name+"/Get", nil, new(pb.Empty)), codes.Unavailable)
		if got := calls.Swap(0); got != want {
			t.Errorf("the handlers ran %d times, want %d", got, want)
		}
	}
}

// However cancellation and Close fall, each call ends, and says so once.
func TestEveryCallFinishesOnce(t *testing.T) {
	c := newCluster(t)
	caller, addr := c.node(), c.serve(&script{unary: mirror, both: echo}).Addr()
	for round := range 20 {
		conn := grpcgo.NewConn([]rpc.Target{caller.Peer(addr), caller.Group(addr)}[round%2])
		client := pb.NewTestServiceClient(conn)
		var (
			callers           sync.WaitGroup
			started, finished atomic.Int32
		)
		for i := range 8 {
			callers.Go(func() {
				for err := error(nil); !errors.Is(err, status.Error(codes.Canceled, "grpc: the client connection is closing")); {
					ctx, cancel := context.WithCancel(t.Context())
					if started.Add(1) == 100 {
						go conn.Close()
					}
					var header metadata.MD
					options := []grpc.CallOption{grpc.Header(&header), grpc.OnFinish(func(error) { finished.Add(1) })}
					go cancel()
					if i%2 == 0 {
						_, err = client.UnaryCall(ctx, nil, options...)
					} else {
						var s pb.TestService_FullDuplexCallClient
						for s, err = client.FullDuplexCall(ctx, options...); err == nil; _, err = s.Recv() {
							_ = s.Send(new(ask))
						}
					}
					if err == nil && header == nil || err != nil && status.Code(err) != codes.Canceled {
						t.Errorf("got %v, with the header %v", err, header)
						return
					}
				}
			})
		}
		if callers.Wait(); started.Load() != finished.Load() {
			t.Fatalf("%d calls started, and %d finished", started.Load(), finished.Load())
		}
	}
}
