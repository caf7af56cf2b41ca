package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/stub"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
	"github.com/rpcgen/rpcgen/testdata/golden/shop"
)

// A cluster is a folder with a key, which the command finds through the environment.
type cluster struct {
	*project
	key *rpc.Key
}

func newCluster(t *testing.T) cluster {
	t.Parallel()
	c := cluster{&project{T: t, dir: t.TempDir(), env: []string{keyVariable + "=cluster.key"}}, rpc.NewKey()}
	c.must(c.key.Save(c.path("cluster.key")))
	return c
}

func (c cluster) node(credentials rpc.Credentials, options ...rpc.NodeOption) *rpc.Node {
	node, err := rpc.NewNode(credentials, append(options, rpc.Logger(slog.New(slog.DiscardHandler)))...)
	c.must(err)
	c.Cleanup(func() { node.Close() })
	c.must(node.Listen("127.0.0.1:0"))
	return node
}

func (c cluster) shop() (addr string, visits chan []string) {
	node, impl := c.node(c.key), teaShop{visits: make(chan []string, 2)}
	shop.RegisterShop(node, impl, rpc.Parallel)
	return node.Addr(), impl.visits
}

func (c cluster) prints(want string, args ...string) {
	c.Helper()
	if got := c.rpcgen(args...); got != want {
		c.Errorf("rpcgen %q:\n got %q\nwant %q", args, got, want)
	}
}

type teaShop struct {
	shop.Shop
	visits chan []string
}

func (teaShop) Get(ctx context.Context, name string) (shop.Item, error) {
	switch name {
	case "gone":
		return shop.Item{}, rpc.Errorf(rpc.NotFound, "\x1b[2J\n%w", errors.Join(shop.ErrClosed, &shop.SoldOut{Name: "\u009b", Back: time.Hour}))
	case "slow":
		<-ctx.Done()
		return shop.Item{}, ctx.Err()
	}
	return shop.Item{Name: name}, rpc.AddResponseMetadata(ctx, "for", rpc.RequestMetadata(ctx).Get("user"))
}

func (s teaShop) Visit(_ context.Context, names ...string) error {
	s.visits <- names
	return nil
}

func (teaShop) List(context.Context, string) iter.Seq2[*shop.Item, error] {
	return func(yield func(*shop.Item, error) bool) { _ = yield(nil, nil) && yield(nil, shop.Status(7)) }
}

func (teaShop) Stock(_ context.Context, items iter.Seq2[shop.Item, error], markup int64) (count int, cents int64, _ error) {
	for item, err := range items {
		if err != nil {
			return 0, 0, err
		}
		count, cents = count+1, cents+item.Cents+markup
	}
	return count, cents, nil
}

func (teaShop) Price(_ context.Context, names iter.Seq2[string, error]) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		for name, err := range names {
			if !yield(int64(len(name)), err) {
				return
			}
		}
	}
}

func TestCallEveryShape(t *testing.T) {
	c := newCluster(t)
	addr, visits := c.shop()
	c.prints(`{"address":"`+addr+`","response":{"result":{"name":"\u001b\u202e","cents":0,"added":"0001-01-01T00:00:00Z"}},"metadata":{"for":["a=b"]}}`+"\n",
		"call", "-json", "-H", "User=a=b", addr, "shop.get", `{"Name": "\u001b\u202e"}`)

	c.write(files{"utf16.json": "\xff\xfe{\x00}\x00\r\x00\n\x00"})
	c.contains(c.rpcgen("call", addr, "Shop/Get", "@utf16.json"), `"name": ""`)

	c.stdin = strings.NewReader("\ufeff{\"cents\": 1}\r\n\r\n{\"cents\":\r\n2}\r\n")
	c.prints("{\n  \"count\": 2,\n  \"cents\": 23\n}\n", "call", addr, "Shop/Stock", `{"markup": 10}`)
	c.stdin = strings.NewReader(`"a" "abc"`)
	c.prints("1\n3\n", "call", "-tcp", addr, "Shop/Price")
	c.stdin = strings.NewReader(`{"names": ["ada"]}`)
	c.prints("", "call", addr, "Shop/Visit")
	if names := <-visits; fmt.Sprint(names) != "[ada]" {
		t.Errorf("the visitors are %q", names)
	}
	c.contains(c.exits(66, "call", addr, "Shop/List"), "null\nrpcgen: ", "status 7 [shop.Status 7]")
}

func TestCallFailures(t *testing.T) {
	c := newCluster(t)
	addr, _ := c.shop()
	c.contains(c.exits(69, "call", addr, "Shop/Get", `{"name": "gone"}`),
		`NotFound: \u001b[2J\u000a`, "[shop.ErrClosed]", `[*shop.SoldOut {"name":"\u009b","back":"1h0m0s"}]`)
	c.exits(68, "call", "-timeout", "300ms", addr, "Shop/Get", `{"name": "slow"}`)
	for want, args := range map[string][]string{
		`no service "Shp"`:          {"Shp/Get"},
		`no method "Gte"`:           {"Shop/Gte"},
		"is a service":              {"Shop"},
		`no field "naem"`:           {"Shop/Get", `{"naem": ""}`},
		"is not JSON":               {"Shop/Get", `{name: 1}`},
		"one too many":              {"Shop/Get", "{}", "{}"},
		`value 2 of the argument "`: {"Shop/Stock", "{}", `{} {"cents": "x"}`},
	} {
		c.contains(c.exits(exitUsage, append([]string{"call", addr}, args...)...), want)
	}
	c.must(rpc.NewKey().Save(c.path("other.key")))
	c.exits(80, "list", "-key", "other.key", addr)
}

func TestCallDropsNoInput(t *testing.T) {
	c := newCluster(t)
	addr, _ := c.shop()
	c.write(files{"markup.json": `{"markup": 10}`, "all.json": `{} {"cents": 5}`, "empty.json": "\r\n"})
	for source, want := range map[string]string{"@markup.json": `"cents": 11`, "@all.json": `"cents": 5`} {
		c.stdin = strings.NewReader(`{"cents": 1}`)
		c.contains(c.rpcgen("call", addr, "Shop/Stock", source), want)
	}
	// An unset variable of the shell must not become a request of zero values.
	for _, source := range []string{"", "@empty.json", "-"} {
		c.stdin = nil
		c.contains(c.exits(exitUsage, "call", addr, "Shop/Get", source), "is empty")
	}
	c.contains(c.exits(exitUsage, "call", addr, "Shop/Stok", "{}", "{}"), `no method "Stok"`)
}

func TestOnlyShallowJSONIsIndented(t *testing.T) {
	deep := strings.Repeat("[", 1000) + strings.Repeat("]", 1000)
	if got := indented(deep); got != deep {
		t.Errorf("%d bytes became %d", len(deep), len(got))
	}
	if got := indented(`["\"` + deep[:1000] + `"]`); !strings.HasPrefix(got, "[\n  ") {
		t.Errorf("brackets in a string count as nesting: %.20s", got)
	}
}

func TestBroadcast(t *testing.T) {
	c := newCluster(t)
	first, visits := c.shop()
	second, _ := c.shop()
	c.exits(exitUsage, "call", first+","+second, "Shop/Visit", `{"names": 1}`)
	c.contains(c.rpcgen("call", first+","+second, "Shop/Visit", "{}"), first+`","done":true`, second+`","done":true`)
	if names := <-visits; names != nil {
		t.Errorf("the visitors are %q", names)
	}
	c.contains(c.exits(exitPartial, "call", first+","+c.node(c.key).Addr(), "Shop/Get"), `"response":`, `"code":"Unimplemented"`, "1 of 2 calls failed")
}

func TestPeersSeeOnlyWhatTheyMayCall(t *testing.T) {
	c := newCluster(t)
	node := c.node(c.key)
	testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.OnLoop, rpc.Allow("ada")).Withdraw("Note")
	testsvc.RegisterOther(node, testsvc.Funcs{}, rpc.OnLoop)
	c.rpcgen("keygen", "-from", "cluster.key", "-name", "ada", "ada.key")

	stalled, resume := make(chan struct{}), make(chan struct{})
	defer close(resume)
	node.Go(func(context.Context) {
		close(stalled)
		<-resume
	})
	<-stalled
	c.prints("testsvc.Other/Echo  unary\n", "list", node.Addr())
	c.contains(c.exits(exitUsage, "describe", node.Addr(), "Probe"), "(known: testsvc.Other)")
	c.contains(c.rpcgen("list", "-key", "ada.key", node.Addr()), "unary, idempotent", "one-way, withdrawn")
	c.contains(c.rpcgen("describe", node.Addr()), "// Other is a second service", `template  {"data":""}`, "OtherEchoResponse struct\n  result  []byte")
	c.contains(c.rpcgen("__complete", "call", node.Addr(), "testsvc."), "testsvc.Other/Echo\n:4")
	c.contains(c.rpcgen("ping", "-quic", node.Addr()), " ms over QUIC", fmt.Sprintf("%016x", node.Self().Incarnation))

	service, _, err := reflection.Find(t.Context(), c.node(c.key).Peer(node.Addr()), "Other")
	c.must(err)
	if strings.Contains(service.Source, "Probe") || strings.Contains(service.Source, "Quota") {
		t.Errorf("the source shows more than its service:\n%s", service.Source)
	}
}

func TestReflectionCanBeRefused(t *testing.T) {
	c := newCluster(t)
	c.contains(c.exits(76, "list", c.node(c.key, rpc.NoReflection()).Addr()), "rpc.NoReflection")

	guarded := c.node(c.key, rpc.InterceptIncoming(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		if rpc.RequestMetadata(ctx).Get("token") != "open" {
			return ctx, nil, rpc.Errorf(rpc.PermissionDenied, "no token")
		}
		return ctx, nil, nil
	}))
	c.exits(71, "list", guarded.Addr())
	c.prints("[]\n", "list", "-json", "-H", "Token: open", guarded.Addr())
}

func TestProtoServiceOverTLS(t *testing.T) {
	c := newCluster(t)
	public, private, err := ed25519.GenerateKey(nil)
	c.must(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "web"}, DNSNames: []string{"web.test"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	c.must(err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	c.must(err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})...)
	c.write(files{"web.pem": "\ufeff" + string(text)})
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(text)
	node := c.node(rpc.TLS(&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, ClientCAs: pool}))

	spec := stub.ServiceSpec{
		Name:   "box.Mirror",
		Schema: "v1\ncall Echo google.protobuf.Any google.protobuf.Any - -\nn google.protobuf.Any 1:type_url:string 2:value:bytes",
		Protos: protomsg.Descriptors("box.Mirror", "google.protobuf.Any"),
	}
	service, codec := stub.NewService(spec), protomsg.Codec[anypb.Any]()
	echo := stub.NewUnary(service, stub.UnarySpec[*anypb.Any, *anypb.Any]{Name: "Echo", Request: codec, Response: codec})
	stub.Register(node, service, rpc.Parallel, nil, echo.Handle(func(_ context.Context, v *anypb.Any) (*anypb.Any, error) { return v, nil }))

	flags := []string{"-json", "-cert", "web.pem", "-ca", "web.pem", "-server-name", "web.test", "-tcp", node.Addr()}
	c.contains(c.rpcgen(append([]string{"ping"}, flags...)...), `"transport":"TCP","identity":"web"`)
	const held = `{"@type":"type.googleapis.com/google.protobuf.Duration","value":"3s"}`
	c.contains(c.rpcgen(append(append([]string{"call"}, flags...), "Mirror/Echo", held)...), held)

	described, err := reflection.Declare(t.Context(), &desc.Service{Name: spec.Name, Schema: spec.Schema, Protos: spec.Protos})
	c.must(err)
	_, err = described.FindDescriptorByName("box.Mirror.Echo")
	c.must(err)
}
