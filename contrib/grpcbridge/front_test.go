package grpcbridge_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A blob has the encoding of each of Probe's messages.
type blob = wrapperspb.BytesValue

// A front is a node's handler on a socket.
type front struct {
	*testing.T
	node     *rpc.Node
	probe    *rpc.Export
	url      string
	client   *http.Client
	protocol connect.ClientOption
}

func frontNode(t *testing.T, options ...rpc.NodeOption) *rpc.Node {
	t.Helper()
	node, err := rpc.NewNode(rpc.NewKey(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	return node
}

func newFront(t *testing.T, node *rpc.Node, exports []*rpc.Export, options ...grpcbridge.HandlerOption) *front {
	t.Helper()
	handler, err := grpcbridge.NewHandler(node, exports, options...)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return frontAt(t, node, exports[0], server.Listener.Addr().String())
}

func frontAt(t *testing.T, node *rpc.Node, probe *rpc.Export, addr string) *front {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return &front{t, node, probe, "http://" + addr, &http.Client{Transport: transport}, connect.WithGRPC()}
}

func frontOfProbe(t *testing.T, funcs testsvc.Funcs, options ...rpc.NodeOption) *front {
	t.Helper()
	node := frontNode(t, options...)
	return newFront(t, node, []*rpc.Export{testsvc.RegisterProbe(node, funcs, rpc.Parallel)})
}

func (f *front) eachProtocol(test func(*front)) {
	for name, protocol := range map[string]connect.ClientOption{"gRPC": connect.WithGRPC(), "gRPC-Web": connect.WithGRPCWeb(), "Connect": connect.WithClientOptions()} {
		f.Run(name, func(t *testing.T) {
			g := *f
			g.T, g.protocol = t, protocol
			test(&g)
		})
	}
}

func (f *front) method(name string, options ...connect.ClientOption) *connect.Client[blob, blob] {
	if !strings.Contains(name, "/") {
		name = "testsvc.Probe/" + name
	}
	return connect.NewClient[blob, blob](f.client, f.url+"/"+name, append(options, f.protocol)...)
}

func (f *front) call(ctx context.Context, name, data string) (string, error) {
	response, err := f.method(name).CallUnary(ctx, connect.NewRequest(wrapperspb.Bytes([]byte(data))))
	if err != nil {
		return "", err
	}
	return string(response.Msg.Value), nil
}

// post speaks HTTP/1.1, and returns the response's body. Headers are keys and values in turn.
func (f *front) post(path, kind string, body io.Reader, headers ...string) string {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), http.MethodPost, f.url+"/"+path, body)
	f.ok(err)
	request.Header.Set("Content-Type", kind)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	f.ok(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	f.ok(err)
	return string(text)
}

func (f *front) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *front) fails(err error, code connect.Code, text string) {
	f.Helper()
	if e, ok := errors.AsType[*connect.Error](err); !ok || e.Code() != code || !strings.Contains(e.Message(), text) {
		f.Errorf("got %.300v, want %v with %q", err, code, text)
	}
}

func (f *front) has(got string, want ...string) {
	f.Helper()
	for _, part := range want {
		// Protobuf's JSON varies its spaces on purpose.
		if !strings.Contains(strings.ReplaceAll(got, " ", ""), strings.ReplaceAll(part, " ", "")) {
			f.Errorf("got %.500q, which lacks %q", got, part)
		}
	}
}

func (f *front) same(got, want string) {
	f.Helper()
	if got != want {
		f.Errorf("got %.300q, want %.300q", got, want)
	}
}

func envelope(message string) string {
	n := len(message)
	return string([]byte{0, byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}) + message
}
