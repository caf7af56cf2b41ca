package rpc_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/keys"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A cluster is a world on real sockets, with real credentials.
type cluster struct {
	*world
	protocol rpc.NodeOption
}

// inCluster runs test over each protocol, side by side: most of their time is waiting.
func inCluster(t *testing.T, test func(c cluster)) {
	t.Parallel()
	var running sync.WaitGroup
	for name, protocol := range map[string]rpc.NodeOption{"QUIC": rpc.OverQUIC(), "TCP": rpc.OverTCP()} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) { test(cluster{&world{T: t, ctx: t.Context()}, protocol}) })
		})
	}
	running.Wait()
}

// A host is a node with a log of its own.
type host struct {
	*rpc.Node
	log *record
}

func (c cluster) join(credentials rpc.Credentials) host {
	c.Helper()
	log := new(record)
	node, err := rpc.NewNode(credentials, c.protocol, rpc.Logger(slog.New(slog.NewTextHandler(log, nil))))
	c.ok(err)
	c.Cleanup(func() { node.Close() })
	return host{node, log}
}

func tellIdentity(ctx context.Context, _ []byte) ([]byte, error) {
	return []byte(rpc.Caller(ctx).Identity()), nil
}

// serve returns a node that tells callers who they are.
func (c cluster) serve(credentials rpc.Credentials, options ...rpc.ServiceOption) host {
	c.Helper()
	h := c.join(credentials)
	testsvc.RegisterProbe(h.Node, testsvc.Funcs{Call: tellIdentity}, rpc.Parallel, options...)
	c.ok(h.Listen("127.0.0.1:0"))
	return h
}

func (c cluster) knownAs(want string, peer *rpc.Peer) {
	c.Helper()
	got, err := testsvc.NewProbeClient(peer).Echo(c.ctx, nil)
	if err != nil || string(got) != want {
		c.Fatalf("known as %q, %v; want %q", got, err, want)
	}
}

func (c cluster) logs(h host, text string, times int) {
	c.Helper()
	for deadline := time.Now().Add(20 * time.Second); strings.Count(h.log.String(), text) < times; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("%q is not %d times in the log:\n%s", text, times, h.log)
		}
	}
}

// refuses checks that no call gets through, and that each side reads a cause.
func (c cluster) refuses(server host, client rpc.Credentials, clientReads, serverReads string) {
	c.Helper()
	c.fails(c.echo(c.join(client).Peer(server.Addr()), ""), rpc.Unauthenticated, notExecuted, clientReads)
	c.logs(server, serverReads, 1)
}

func (c cluster) issue(from *rpc.Key, name string) *rpc.Key {
	c.Helper()
	key, err := from.Issue(name)
	c.ok(err)
	return key
}

func (c cluster) save(key *rpc.Key) (path string) {
	path = filepath.Join(c.TempDir(), "node.key")
	c.ok(key.Save(path))
	return path
}

func (c cluster) load(path string) *rpc.Key {
	key, err := rpc.LoadKey(path)
	c.ok(err)
	return key
}

// rewrite makes a key file hold these keys, one after another.
func (c cluster) rewrite(path string, content ...*rpc.Key) {
	var text []byte
	for _, key := range content {
		part, err := os.ReadFile(c.save(key))
		c.ok(err)
		text = append(text, part...)
	}
	c.ok(os.WriteFile(path, text, 0o600))
}

func TestAnEmptyKeyIsAnErrorAndNoKeyPrintsItsSecret(t *testing.T) {
	for _, key := range []*rpc.Key{nil, {}} {
		_, nodeErr := rpc.NewNode(key)
		_, issueErr := key.Issue("a")
		for _, err := range []error{nodeErr, issueErr, key.Save(filepath.Join(t.TempDir(), "key"))} {
			if !strings.Contains(fmt.Sprint(err), "the key is empty") {
				t.Errorf("%#v: %v", key, err)
			}
		}
	}
	key := rpc.NewKey()
	if got := fmt.Sprintf("%v %+v", key, *key); got != key.String()+" "+key.String() || len(key.String()) != len("cluster key ")+16 {
		t.Errorf("a key prints as %s", got)
	}
}

func TestAWrongKeyGetsNoCallThrough(t *testing.T) {
	inCluster(t, func(c cluster) {
		ours, theirs := rpc.NewKey(), rpc.NewKey()
		server := c.serve(ours)
		c.refuses(server, theirs, ours.String(), "cluster keys differ")
		c.knownAs("", c.join(ours).Peer(server.Addr()))
	})
}

func TestNamedKeysProveTheirNames(t *testing.T) {
	inCluster(t, func(c cluster) {
		root := rpc.NewKey()
		server := c.serve(c.load(c.save(c.issue(root, "store"))), rpc.Allow("ann@example.com"))
		ann := c.join(c.issue(root, "ann@example.com"))
		peer := ann.Peer("store@" + server.Addr())
		c.knownAs("ann@example.com", peer)
		if got := peer.Identity(); got != "store" {
			c.Errorf("the server is %q", got)
		}
		c.fails(c.echo(ann.Peer("vault@"+server.Addr()), ""), rpc.Unauthenticated, notExecuted, `"store"`, `"vault"`)
		c.fails(c.echo(c.join(c.issue(root, "bob")).Peer(server.Addr()), ""), rpc.PermissionDenied, notExecuted, `"bob"`)
		c.fails(c.echo(c.join(root).Peer(server.Addr()), ""), rpc.PermissionDenied, notExecuted)
		c.fails(c.echo(c.join(root).Peer(c.serve(root).Addr()), ""), rpc.OK, mayHaveRun)
		c.fails(c.echo(c.join(c.issue(root, "bob")).Peer(c.serve(root, rpc.Allow("")).Addr()), ""), rpc.PermissionDenied, notExecuted)
	})
}

func TestDiallingAPeerDoesNotOpenServicesToIt(t *testing.T) {
	inCluster(t, func(c cluster) {
		root := rpc.NewKey()
		master, worker := c.issue(root, "master"), c.issue(root, "worker")
		for _, test := range []struct {
			dialer, server *rpc.Key
			options        []rpc.ServiceOption
			want           rpc.Code
		}{
			{root, root, nil, rpc.OK},
			{root, root, []rpc.ServiceOption{rpc.Callbacks(false)}, rpc.PermissionDenied},
			{root, worker, nil, rpc.PermissionDenied},
			{worker, master, nil, rpc.PermissionDenied},
			{worker, master, []rpc.ServiceOption{rpc.Allow("master")}, rpc.OK},
			{worker, master, []rpc.ServiceOption{rpc.Callbacks(true)}, rpc.OK},
		} {
			server, dialer := c.join(test.server), c.join(test.dialer)
			testsvc.RegisterOther(dialer.Node, testsvc.Funcs{}, rpc.Parallel, test.options...)
			testsvc.RegisterProbe(server.Node, testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
				return testsvc.NewOtherClient(rpc.Caller(ctx)).Echo(ctx, nil)
			}}, rpc.Parallel)
			c.ok(server.Listen("127.0.0.1:0"))
			if err := c.echo(dialer.Peer(server.Addr()), ""); rpc.CodeOf(err) != test.want {
				c.Errorf("%v called back by %v: %v, want %v", test.dialer, test.server, err, test.want)
			}
		}
	})
}

func TestRevokingANameEndsItsConnectionsAndNoOthers(t *testing.T) {
	inCluster(t, func(c cluster) {
		root := rpc.NewKey()
		file, mallory := c.save(c.issue(root, "master")), c.issue(root, "mallory")
		master := c.join(c.load(file))
		callers := make(chan *rpc.Peer, 2)
		testsvc.RegisterProbe(master.Node, testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
			callers <- rpc.Caller(ctx)
			return untilCancelled(ctx, nil)
		}}, rpc.Parallel)
		c.ok(master.Listen("127.0.0.1:0"))
		c.start(c.ctx, c.serve(c.issue(root, "alice"), rpc.Allow("master")).Peer(master.Addr()), "")
		alice := <-callers
		running := c.start(c.ctx, c.join(mallory).Peer(master.Addr()), "")

		c.ok(keys.Revoke((<-callers).Identity(), file))
		c.fails(c.outcome(running), rpc.Unavailable, mayHaveRun)
		c.refuses(master, mallory, `revoked "mallory"`, "is revoked")
		c.fails(c.echo(master.Peer(c.serve(mallory).Addr()), ""), rpc.Unauthenticated, notExecuted, `"mallory" is revoked`)
		c.knownAs("master", alice)
	})
}

func TestKeysRotateUnderLoadWithoutAFailedCall(t *testing.T) {
	inCluster(t, func(c cluster) {
		old, next := rpc.NewKey(), rpc.NewKey()
		oldWorker, nextWorker := c.issue(old, "worker"), c.issue(next, "worker")
		serverFile, earlyFile, lateFile := c.save(old), c.save(oldWorker), c.save(oldWorker)
		server, early, late := c.join(c.load(serverFile)), c.join(c.load(earlyFile)), c.join(c.load(lateFile))
		var seen sync.Map
		var connections atomic.Int64
		testsvc.RegisterProbe(server.Node, testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
			if _, known := seen.LoadOrStore(rpc.Caller(ctx), true); !known {
				connections.Add(1)
			}
			time.Sleep(10 * time.Millisecond) // so that a connection is never idle
			return nil, nil
		}}, rpc.Parallel)
		c.ok(server.Listen("127.0.0.1:0"))

		var load sync.WaitGroup
		var done atomic.Bool
		defer load.Wait()
		defer done.Store(true)
		for _, client := range []host{early, late} {
			c.ok(c.echo(client.Peer(server.Addr()), ""))
			for range 4 {
				load.Go(func() {
					for !done.Load() {
						if err := c.echo(client.Peer(server.Addr()), ""); err != nil {
							c.Error(err)
							return
						}
					}
				})
			}
		}
		reaches := func(want int64) {
			c.Helper()
			for deadline := time.Now().Add(20 * time.Second); connections.Load() != want; time.Sleep(5 * time.Millisecond) {
				if time.Now().After(deadline) {
					c.Fatalf("there have been %d connections, want %d", connections.Load(), want)
				}
			}
		}

		c.rewrite(serverFile, old, next)
		c.rewrite(earlyFile, oldWorker, nextWorker)
		c.rewrite(lateFile, nextWorker, oldWorker)
		for _, h := range []host{server, early, late} {
			c.logs(h, "key file has changed", 1)
		}
		c.rewrite(earlyFile, nextWorker) // a dialer drops the old key first
		reaches(3)
		c.rewrite(serverFile, next) // and an acceptor does
		reaches(4)
		c.refuses(server, oldWorker, "cluster keys differ", "cluster keys differ")
	})
}
