package grpcbridge_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A gate is what stands before the bridge, in either kind of server.
type gate struct {
	tls        *tls.Config
	middleware func(ctx context.Context, token string) context.Context
}

// A starter serves as the manual says to.
type starter func(t *testing.T, node *rpc.Node, g gate, exports ...*rpc.Export) *front

func startMounted(t *testing.T, node *rpc.Node, g gate, exports ...*rpc.Export) *front {
	t.Helper()
	var options []grpc.ServerOption
	if g.tls != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(g.tls)))
	}
	if g.middleware != nil {
		options = append(options, grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			return next(g.middleware(ctx, strings.Join(metadata.ValueFromIncomingContext(ctx, "token"), "")), request)
		}))
	}
	return mountOn(t, grpc.NewServer(options...), node, exports)
}

func startHandler(t *testing.T, node *rpc.Node, g gate, exports ...*rpc.Export) *front {
	t.Helper()
	handler, err := grpcbridge.NewHandler(node, exports)
	if err != nil {
		t.Fatal(err)
	}
	server, l := grpcbridge.NewServer(node, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.middleware != nil {
			r = r.WithContext(g.middleware(r.Context(), r.Header.Get("Token")))
		}
		handler.ServeHTTP(w, r)
	})), loopback(t)
	// A failure to serve shows in the calls.
	if server.TLSConfig = g.tls; g.tls != nil {
		go func() { _ = server.ServeTLS(l, "", "") }()
	} else {
		go func() { _ = server.Serve(l) }()
	}
	t.Cleanup(func() { server.Close() })
	return frontAt(t, node, exports[0], l.Addr().String())
}

func (start starter) probe(t *testing.T, funcs testsvc.Funcs, options ...rpc.NodeOption) *front {
	t.Helper()
	node := frontNode(t, options...)
	return start(t, node, gate{}, testsvc.RegisterProbe(node, funcs, rpc.Parallel))
}

func eachServer(t *testing.T, test func(*testing.T, starter)) {
	t.Run("Mount", func(t *testing.T) { test(t, startMounted) })
	t.Run("NewHandler", func(t *testing.T) { test(t, startHandler) })
}

func TestClientsRetryByTheirPolicy(t *testing.T) {
	const policy = `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 3,
		"initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`
	eachServer(t, func(t *testing.T, start starter) {
		var attempts atomic.Int32
		third := func(ctx context.Context, data []byte) ([]byte, error) {
			if string(data) == "committed" {
				_ = errors.Join(rpc.AddResponseMetadata(ctx, "early", "yes"), rpc.SendResponseMetadata(ctx)) // the client checks
			}
			if attempts.Add(1)%3 != 0 {
				return nil, errors.Join(rpc.Errorf(rpc.Unavailable, "busy"), rpc.AddResponseMetadata(ctx, "why", "load"))
			}
			return data, nil
		}
		f := start.probe(t, testsvc.Funcs{Call: third, OnDownload: func(ctx context.Context, data []byte, yield func([]byte, error) bool) { yield(third(ctx, data)) }})
		conn := f.grpcGo(grpc.WithDefaultServiceConfig(policy))
		for _, method := range []string{"Echo", "Download"} {
			f.ok(conn.Invoke(t.Context(), "/testsvc.Probe/"+method, new(blob), new(blob)))
		}
		f.same(fmt.Sprint(attempts.Load()), "6")

		var header, trailer metadata.MD
		_, err := grpcEcho(t.Context(), f.grpcGo(), "", grpc.Trailer(&trailer))
		f.same(fmt.Sprint(status.Code(err), trailer["why"]), "Unavailable [load]")
		_, err = grpcEcho(t.Context(), conn, "committed", grpc.Header(&header), grpc.Trailer(&trailer))
		f.same(fmt.Sprint(status.Code(err), header["early"], trailer["why"], attempts.Load()), "Unavailable [yes] [load] 8")
	})
}

func TestHandlerSendsALoneErrorAsTrailersOnly(t *testing.T) {
	f := frontOfProbe(t, testsvc.Funcs{})
	for _, c := range []struct{ method, body, encoding, want string }{
		{"Lacking", envelope(""), "", "12"},
		{"Echo", envelope(""), "deflate", "12"},
		{"Echo", envelope("\x0a\x09"), "", "3"},
		{"Chat", "\x00\xff\xff\xff\xff", "", "8"},
	} {
		response, err := f.send(t.Context(), "testsvc.Probe/"+c.method, "application/grpc", strings.NewReader(c.body), "Grpc-Encoding", c.encoding)
		f.ok(err)
		body, err := io.ReadAll(response.Body)
		f.ok(errors.Join(err, response.Body.Close()))
		f.same(fmt.Sprint(response.Header["Grpc-Status"], response.Header["Grpc-Encoding"], response.ContentLength, len(body), response.Trailer), "["+c.want+"] [] 0 0 map[]")
	}
	_, err := f.call(t.Context(), "Echo", "")
	f.ok(err)
}

// The client has no retry policy, so it is told to move before any call is refused.
func TestShutdownFailsNoCall(t *testing.T) {
	eachServer(t, func(t *testing.T, start starter) {
		var served [2]atomic.Int32
		began, finish := make(chan struct{}), make(chan struct{})
		member := func(i int) *front {
			return start.probe(t, testsvc.Funcs{
				Call: func(_ context.Context, data []byte) ([]byte, error) {
					if served[i].Add(1); len(data) > 0 {
						close(began)
						<-finish
					}
					return data, nil
				},
				OnDownload: func(ctx context.Context, _ []byte, yield func([]byte, error) bool) {
					ctx, cancel := rpc.UntilDraining(ctx)
					defer cancel()
					yield(nil, nil)
					<-ctx.Done()
				},
			})
		}
		leaving, staying := member(0), member(1)
		both := manual.NewBuilderWithScheme("passthrough")
		both.InitialState(resolver.State{Addresses: []resolver.Address{{Addr: leaving.addr()}, {Addr: staying.addr()}}})
		conn := leaving.grpcGo(grpc.WithResolvers(both), grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`))
		var (
			callers sync.WaitGroup
			stop    atomic.Bool
		)
		for range 8 {
			callers.Go(func() {
				for !stop.Load() {
					if _, err := grpcEcho(t.Context(), conn, ""); err != nil {
						t.Error(err)
					}
				}
			})
		}
		serves := func(i int) {
			for until := served[i].Load() + 200; served[i].Load() < until && !t.Failed(); {
				time.Sleep(time.Millisecond)
			}
		}
		direct, slow, down := leaving.grpcGo(), make(chan error), make(chan error)
		watch, err := direct.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/testsvc.Probe/Download")
		leaving.ok(err)
		leaving.ok(errors.Join(watch.SendMsg(new(blob)), watch.RecvMsg(new(blob))))
		go func() {
			_, err := grpcEcho(t.Context(), direct, "slow")
			slow <- err
		}()
		<-began
		serves(0)
		go func() { down <- leaving.node.Shutdown(t.Context()) }()
		if err := watch.RecvMsg(new(blob)); !errors.Is(err, io.EOF) {
			t.Errorf("the endless stream ended with %v", err)
		}
		serves(1)
		close(finish)
		err = errors.Join(<-slow, <-down)
		serves(1)
		stop.Store(true)
		callers.Wait()
		leaving.ok(err)
	})
}

func TestShutdownCutsOffCallsAtItsDeadline(t *testing.T) {
	eachServer(t, func(t *testing.T, start starter) {
		f := start.probe(t, testsvc.Funcs{})
		chat, err := f.grpcGo().NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/testsvc.Probe/Chat")
		f.ok(err)
		f.ok(errors.Join(chat.SendMsg(new(blob)), chat.RecvMsg(new(blob))))
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		f.has(fmt.Sprint(f.node.Shutdown(ctx)), "cut short")
		if err := chat.RecvMsg(new(blob)); status.Code(err) != codes.Unavailable && status.Code(err) != codes.Canceled {
			t.Errorf("the chat ended with %v", err)
		}
	})
}

func TestStalledStreamsHoldUpNoOtherCall(t *testing.T) {
	eachServer(t, func(t *testing.T, start starter) {
		f := start.probe(t, testsvc.Funcs{OnUpload: func(ctx context.Context, _ iter.Seq2[[]byte, error]) ([]byte, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}})
		conn, item := f.grpcGo(), wrapperspb.Bytes(make([]byte, 32<<10))
		for i := range 300 {
			upload, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, "/testsvc.Probe/Upload")
			f.ok(err)
			if i < 12 {
				// The node takes eight of these, and the rest fill half of HTTP/2's window.
				for range 12 {
					f.ok(upload.SendMsg(item))
				}
			}
		}
		_, err := grpcEcho(t.Context(), conn, string(item.Value))
		f.ok(err)
	})
}

func TestHandlerFollowsTheMaximumAge(t *testing.T) {
	from := testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) { return []byte(rpc.Caller(ctx).Addr()), nil }}
	age := rpc.MaxConnectionAge(10 * time.Millisecond)
	for _, f := range []*front{starter(startHandler).probe(t, from, age), frontOfProbe(t, from, age)} {
		for conn, seen := f.grpcGo(), map[string]bool{}; len(seen) < 3; {
			addr, err := grpcEcho(t.Context(), conn, "")
			f.ok(err)
			seen[addr] = true
		}
	}
}

func selfSigned(t *testing.T, name string) tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"server"}, URIs: []*url.URL{{Scheme: "spiffe", Host: "shop", Path: name}}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

func TestHandlersLearnWhoCalls(t *testing.T) {
	type tenantKey struct{}
	own, till, van, trusted := selfSigned(t, "own"), selfSigned(t, "till"), selfSigned(t, "van"), x509.NewCertPool()
	for _, c := range []tls.Certificate{own, till, van} {
		trusted.AddCert(c.Leaf)
	}
	who := testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
		return fmt.Append(nil, rpc.Caller(ctx).Identity(), " of ", ctx.Value(tenantKey{})), nil
	}}
	middleware := func(ctx context.Context, token string) context.Context {
		if name, signed := strings.CutPrefix(token, "signed:"); signed {
			ctx = grpcbridge.WithIdentity(ctx, name)
		}
		return context.WithValue(ctx, tenantKey{}, "north")
	}
	const tillName = "spiffe://shop/till"
	eachServer(t, func(t *testing.T, start starter) {
		for _, c := range []struct {
			auth        tls.ClientAuthType
			allowed     []string
			shown       []tls.Certificate
			token, want string
		}{
			{tls.VerifyClientCertIfGiven, nil, []tls.Certificate{van}, "", "spiffe://shop/van of north"},
			{tls.VerifyClientCertIfGiven, []string{tillName}, []tls.Certificate{till}, "", tillName + " of north"},
			{tls.VerifyClientCertIfGiven, []string{tillName}, []tls.Certificate{van}, "", `does not allow the identity "spiffe://shop/van"`},
			{tls.VerifyClientCertIfGiven, []string{tillName}, nil, "", `does not allow the identity "gRPC"`},
			{tls.RequireAnyClientCert, []string{tillName}, []tls.Certificate{till}, "", `does not allow the identity "gRPC"`},
			{tls.VerifyClientCertIfGiven, []string{"gRPC"}, []tls.Certificate{van}, "", "gRPC of north"},
			{tls.VerifyClientCertIfGiven, []string{"ann"}, []tls.Certificate{van}, "signed:ann", "ann of north"},
			{tls.VerifyClientCertIfGiven, nil, nil, "signed:", "cannot be empty"},
		} {
			var access []rpc.ServiceOption
			if c.allowed != nil {
				access = append(access, rpc.Allow(c.allowed...))
			}
			node := frontNode(t)
			config := &tls.Config{Certificates: []tls.Certificate{own}, ClientCAs: trusted, ClientAuth: c.auth}
			f := start(t, node, gate{config, middleware}, testsvc.RegisterProbe(node, who, rpc.OnLoop, access...))
			conn := f.grpcGo(grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{Certificates: c.shown, RootCAs: trusted, ServerName: "server"})))
			got, err := grpcEcho(metadata.AppendToOutgoingContext(t.Context(), "token", c.token), conn, "")
			f.has(fmt.Sprint(got, err), c.want)
		}
	})
}

func TestIdentitiesOnOneConnectionStayApart(t *testing.T) {
	eachServer(t, func(t *testing.T, start starter) {
		node := frontNode(t)
		f := start(t, node, gate{middleware: grpcbridge.WithIdentity}, testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.OnLoop, rpc.Allow("ann")))
		conn, got := f.grpcGo(), ""
		for _, name := range []string{"ann", "bob", "ann"} {
			_, err := grpcEcho(metadata.AppendToOutgoingContext(t.Context(), "token", name), conn, "")
			got += status.Code(err).String() + " "
		}
		f.same(got, "OK PermissionDenied OK ")
	})
}

func TestHandlersForwardNoMetadataAndCannotCallBack(t *testing.T) {
	eachServer(t, func(t *testing.T, start starter) {
		node := frontNode(t)
		testsvc.RegisterOther(node, testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
			return fmt.Append(nil, rpc.RequestMetadata(ctx)), nil
		}}, rpc.Parallel)
		probe := testsvc.RegisterProbe(node, testsvc.Funcs{Call: func(ctx context.Context, data []byte) ([]byte, error) {
			switch string(data) {
			case "back":
				return testsvc.NewOtherClient(rpc.Caller(ctx)).Echo(ctx, nil)
			case "away":
				rpc.Caller(ctx).Disconnect()
			}
			return testsvc.NewOtherClient(node.Peer(node.Addr())).Echo(ctx, nil)
		}}, rpc.Parallel)
		f := start(t, node, gate{middleware: func(ctx context.Context, _ string) context.Context { return rpc.WithMetadata(ctx, "secret", "1") }}, probe)
		f.ok(node.Listen("127.0.0.1:0"))
		_, err := f.call(t.Context(), "Echo", "back")
		f.fails(err, connect.CodeUnimplemented, "is not a node")
		_, err = f.call(t.Context(), "Echo", "away")
		f.fails(err, connect.CodeUnavailable, "closed on purpose")
		got, err := f.call(t.Context(), "Echo", "")
		f.ok(err)
		f.same(got, "map[]")
	})
}

func TestStreamsAreSlowedAndNotRefusedWhenMemoryIsShort(t *testing.T) {
	const streams, items = 4, 300
	item := func(i int) string { return strings.Repeat(fmt.Sprint(i%10), i*i*7%20_000) }
	eachServer(t, func(t *testing.T, start starter) {
		f := start.probe(t, testsvc.Funcs{}, rpc.Limit(rpc.Limits{Memory: 1 << 20}))
		conn := f.grpcGo()
		var all sync.WaitGroup
		for range streams {
			chat, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/testsvc.Probe/Chat")
			f.ok(err)
			all.Go(func() {
				for i := 0; i < items && chat.SendMsg(wrapperspb.Bytes([]byte(item(i)))) == nil; i++ {
				}
				_ = chat.CloseSend() // RecvMsg has any error
			})
			all.Go(func() {
				for i := 0; ; i++ {
					var got blob
					if err := chat.RecvMsg(&got); err != nil || string(got.Value) != item(i) {
						if i != items || !errors.Is(err, io.EOF) {
							t.Errorf("item %d has %d bytes: %v", i, len(got.Value), err)
						}
						return
					}
				}
			})
		}
		all.Wait()
		f.awaitNothingHeld()
	})
}

// A server of the program's own goes on bringing calls, and each makes its client known to the node again.
func TestShutdownEndsWhileRefusedClientsKeepCalling(t *testing.T) {
	node := frontNode(t)
	handler, err := grpcbridge.NewHandler(node, []*rpc.Export{testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.Parallel)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	var callers, calling sync.WaitGroup
	defer callers.Wait()
	defer cancel()
	call := func() {
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/testsvc.Probe/Echo", nil)
		r.Header.Set("Content-Type", "application/proto")
		handler.ServeHTTP(httptest.NewRecorder(), r)
	}
	calling.Add(4)
	for range 4 {
		callers.Go(func() {
			call()
			for calling.Done(); ctx.Err() == nil; {
				call()
			}
		})
	}
	calling.Wait()
	if err := node.Shutdown(ctx); err != nil {
		t.Error(err)
	}
}
