package memberlist

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type gossiper struct {
	*Gossip
	node     *rpc.Node
	problems chan error
	changed  chan struct{}
	latest   atomic.Pointer[[]string]
}

func listen(t *testing.T, credentials rpc.Credentials, addr string, options ...rpc.NodeOption) *rpc.Node {
	t.Helper()
	node := must(rpc.NewNode(credentials, options...))
	t.Cleanup(func() { node.Close() })
	if err := node.Listen(addr); err != nil {
		t.Fatal(err)
	}
	return node
}

const anyPort = "127.0.0.1:0"

// gossip starts with quick timers.
func gossip(t *testing.T, node, seed *rpc.Node, options ...rpc.ServiceOption) *gossiper {
	config := memberlist.DefaultLocalConfig()
	config.ProbeInterval, config.ProbeTimeout, config.PushPullInterval = 300*time.Millisecond, 150*time.Millisecond, time.Second
	g := &gossiper{node: node, problems: make(chan error, 100), changed: make(chan struct{}, 1)}
	g.Gossip = must(start(t.Context(), node, cluster.Fixed(seed.Addr()), config, options))
	g.latest.Store(new([]string))
	node.Go(func(ctx context.Context) {
		_ = g.Watch(ctx, func(addrs []string, err error) {
			if err != nil {
				g.problems <- err
				return
			}
			g.latest.Store(&addrs)
			select {
			case g.changed <- struct{}{}:
			default:
			}
		})
	})
	return g
}

// agree waits until each of the pool lists just the pool.
func agree(t *testing.T, pool ...*gossiper) {
	t.Helper()
	var want []string
	for _, g := range pool {
		want = append(want, g.node.Addr())
	}
	slices.Sort(want)
	for _, g := range pool {
		for limit := time.After(time.Minute); !slices.Equal(*g.latest.Load(), want); {
			select {
			case <-g.changed:
			case <-limit:
				t.Fatalf("%s lists %v, want %v", g.node.Addr(), *g.latest.Load(), want)
			}
		}
	}
}

func TestLeavingCrashingAndComingBack(t *testing.T) {
	t.Parallel()
	key := rpc.NewKey()
	seed := listen(t, key, anyPort)
	join := func(addr string) *gossiper { return gossip(t, listen(t, key, addr), seed) }
	a, b, c, d := gossip(t, seed, seed), join(anyPort), join(anyPort), join(anyPort)
	agree(t, a, b, c, d)

	if err := errors.Join(d.Close(), d.Close()); err != nil {
		t.Fatal(err)
	}
	agree(t, a, b, c)

	c.node.Close()
	agree(t, a, b)
	c = join(c.node.Addr())
	agree(t, a, b, c)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := seed.Shutdown(ctx); err != nil {
		t.Fatal(err)
	}
	agree(t, b, c)
}

func TestASplitMends(t *testing.T) {
	t.Parallel()
	var split atomic.Bool
	cut := rpc.InterceptOutgoing(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		if split.Load() {
			return ctx, nil, errors.New("split")
		}
		return ctx, nil, nil
	})
	key := rpc.NewKey()
	seed := listen(t, key, anyPort, cut)
	a, b := gossip(t, seed, seed), gossip(t, listen(t, key, anyPort, cut), seed)
	agree(t, a, b)
	split.Store(true)
	agree(t, a)
	agree(t, b)
	split.Store(false)
	agree(t, a, b)
}

// selfSigned returns credentials that trust only themselves.
func selfSigned() rpc.Credentials {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "node"}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	pool := x509.NewCertPool()
	pool.AddCert(must(x509.ParseCertificate(der)))
	return rpc.TLS(&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, RootCAs: pool, ClientCAs: pool})
}

func TestOnlyHoldersOfTheCredentialsGetIn(t *testing.T) {
	t.Parallel()
	key, certificate := rpc.NewKey(), selfSigned()
	for name, c := range map[string]struct {
		seed, member, stranger rpc.Credentials
		options                []rpc.ServiceOption
		refusal                string
	}{
		"cluster key":  {key, key, rpc.NewKey(), nil, "Unauthenticated"},
		"certificates": {certificate, certificate, selfSigned(), nil, "Unauthenticated"},
		"named keys": {
			must(key.Issue("eu/a")), must(key.Issue("eu/b")), must(key.Issue("guest")),
			[]rpc.ServiceOption{rpc.Allow("eu/a", "eu/b")}, "PermissionDenied",
		},
	} {
		t.Run(name, func(t *testing.T) {
			seed := listen(t, c.seed, anyPort)
			a, b := gossip(t, seed, seed, c.options...), gossip(t, listen(t, c.member, anyPort), seed, c.options...)
			stranger := gossip(t, listen(t, c.stranger, anyPort), seed)
			if err := <-stranger.problems; !strings.Contains(err.Error(), seed.Addr()+": "+c.refusal) {
				t.Errorf("the stranger was told %q, want %s", err, c.refusal)
			}
			agree(t, a, b)
			agree(t, stranger)
		})
	}
}

func TestStartNeedsAnAddress(t *testing.T) {
	key := rpc.NewKey()
	deaf := must(rpc.NewNode(key))
	defer deaf.Close()
	for want, node := range map[string]*rpc.Node{
		"does not listen": deaf,
		"rpc.Advertise":   listen(t, key, anyPort, rpc.Advertise("[::]:7000")),
		"no addresses":    listen(t, key, anyPort),
	} {
		if _, err := Start(t.Context(), node, cluster.Fixed()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
