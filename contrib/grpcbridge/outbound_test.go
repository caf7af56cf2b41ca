package grpcbridge_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/sample"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// outEcho is a gRPC server whose every method returns its requests. The tests
// against a real one are in interop/grpcout.
func outEcho(status func(*http.Request) string) *httptest.Server {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		_, _ = io.Copy(w, r.Body)
		_ = http.NewResponseController(w).Flush()
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", status(r))
	}))
	s.EnableHTTP2 = true
	s.StartTLS()
	return s
}

func outOK(*http.Request) string { return "0" }

func outNode(t *testing.T, options ...rpc.NodeOption) *rpc.Node {
	t.Helper()
	node, err := rpc.NewNode(rpc.NewKey(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Close() })
	return node
}

// outGroup returns a group of one echo server for each status.
func outGroup(t *testing.T, statuses ...func(*http.Request) string) *rpc.Group {
	t.Helper()
	var addrs []string
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	for _, status := range statuses {
		s := outEcho(status)
		t.Cleanup(s.Close)
		config.RootCAs.AddCert(s.Certificate())
		addrs = append(addrs, "GRPC://"+s.Listener.Addr().String())
	}
	return outNode(t, grpcbridge.Outbound(grpcbridge.TLS(config)), rpc.OnUndelivered(func(rpc.Undelivered) {})).Group(addrs...)
}

func TestOutboundErrorsNameTheFix(t *testing.T) {
	bare, bridged := outNode(t), outNode(t, grpcbridge.Outbound())
	for peer, want := range map[*rpc.Peer]string{
		bare.Peer("grpc://127.0.0.1:1"):            "pass grpcbridge.Outbound() to rpc.NewNode",
		bare.Peer("grpc+plaintext://127.0.0.1:1"):  "pass grpcbridge.Outbound() to rpc.NewNode",
		bridged.Peer("https://127.0.0.1:1"):        "grpc://host:port",
		bridged.Peer("grpc://127.0.0.1"):           "needs a host and a port",
		bridged.Peer("grpc://:1"):                  "needs a host and a port",
		bridged.Peer("grpc://127.0.0.1:1/a.Store"): "needs a host and a port",
	} {
		_, err := testsvc.NewProbeClient(peer).Echo(t.Context(), nil)
		if !rpc.NotExecuted(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", peer.Addr(), err, want)
		}
	}
	for want, option := range map[string]grpcbridge.OutboundOption{
		"needs a configuration": grpcbridge.Target("a", grpcbridge.TLS(nil)),
		"was given nil":         grpcbridge.DialOptions(nil),
		"takes a host":          grpcbridge.Target("grpc://a:1"),
		"inside another":        grpcbridge.Target("a", grpcbridge.Target("b", grpcbridge.DialOptions())),
	} {
		if _, err := rpc.NewNode(rpc.NewKey(), grpcbridge.Outbound(option)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOutboundRetriesOnlyIdempotentMethods(t *testing.T) {
	client := testsvc.NewProbeClient(outGroup(t, func(*http.Request) string { return "14" }, outOK))
	failed := 0
	for range 4 {
		if _, err := client.Echo(t.Context(), nil); rpc.CodeOf(err) == rpc.Unavailable && !rpc.NotExecuted(err) {
			failed++
		}
	}
	if failed != 2 {
		t.Errorf("%d of 4 plain calls failed, want one server's half", failed)
	}
	for range 4 {
		if got, err := client.Read(t.Context(), []byte("x")); err != nil || string(got) != "x" {
			t.Fatalf("got %q, %v", got, err)
		}
	}
}

func TestOutboundOneWayIsAcknowledgedByTheServer(t *testing.T) {
	group := outGroup(t, func(r *http.Request) string { return r.Header.Get("Status") })
	send := func(status string) error {
		ctx := rpc.WithMetadata(t.Context(), "status", status)
		return errors.Join(testsvc.NewProbeClient(group).Note(ctx, nil), group.Flush(ctx))
	}
	if err := send("0"); err != nil {
		t.Error(err)
	}
	if err := send("12"); rpc.CodeOf(err) != rpc.Unimplemented {
		t.Errorf("got %v, want the server's refusal", err)
	}
}

func TestOutboundCarriesParametersBesideAStream(t *testing.T) {
	node := outNode(t, grpcbridge.Outbound())
	handler, err := grpcbridge.NewHandler(node, []*rpc.Export{sample.RegisterMenu(node, sample.Kitchen{}, rpc.OnLoop)})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	menu := sample.NewMenuClient(node.Peer("grpc+plaintext://" + server.Listener.Addr().String()))
	for _, tip := range []int32{0, -7, 1 << 20} {
		cents, err := menu.Total(t.Context(), tip, func(yield func(sample.Dish, error) bool) { yield(sample.Dish{Cents: 450}, nil) })
		if err != nil || cents != 450+tip {
			t.Errorf("with a tip of %d: got %d, %v", tip, cents, err)
		}
	}
}

func TestOutboundIsRefusedInASimulation(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Node("caller", func(n *sim.Node) {
			n.RPC(grpcbridge.Outbound())
			n.Go(func(ctx context.Context, node *rpc.Node) error {
				_, err := testsvc.NewProbeClient(node.Peer("grpc+plaintext://127.0.0.1:1")).Echo(ctx, nil)
				if !rpc.NotExecuted(err) || !strings.Contains(err.Error(), "outside the simulation") {
					return fmt.Errorf("want a refusal, got: %w", err)
				}
				return nil
			})
		})
	}, sim.Seeds(2))
}

func ExampleOutbound() {
	server := outEcho(outOK) // any gRPC server
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())

	node, err := rpc.NewNode(rpc.NewKey(), grpcbridge.Outbound(grpcbridge.TLS(&tls.Config{RootCAs: roots})))
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	ctx := context.Background()
	peer := node.Peer("grpc://" + server.Listener.Addr().String())
	reply, err := testsvc.NewProbeFuture(peer).Echo(ctx, []byte("hello")).Await(ctx)
	fmt.Println(string(reply), err)
	// Output: hello <nil>
}
