package memberlist

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/rpcgen/rpcgen/contrib/memberlist/internal/carrier"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// A node tries its seeds often while it is alone, and then now and again, to mend a split.
	lonelyInterval = time.Second
	mendInterval   = 5 * time.Second
	seedsAtOnce    = 3

	leaveTimeout = 2 * time.Second
)

// A Gossip is a node's part in a pool of nodes that gossip. As a cluster.Source it
// lists those that are alive, this one included, for any number of applications.
type Gossip struct {
	list   *memberlist.Memberlist
	roster roster
	stop   context.CancelFunc
	done   *loop.Future[struct{}]
}

// Start makes node gossip, until [Gossip.Close] or the node's shutdown. A node can
// start once. It must listen, and be known to others by rpc.Node.Addr: give
// rpc.Advertise to one that listens on all interfaces.
//
// Seeds lists some nodes of the pool, and may include this one. Start waits for that
// list, as cluster.Follow does, and not for the seeds: it keeps trying them, and
// reports to its watchers if none answers. With rpc.Allow among the options, only
// those identities can join through this node.
func Start(ctx context.Context, node *rpc.Node, seeds cluster.Source, options ...rpc.ServiceOption) (*Gossip, error) {
	return start(ctx, node, seeds, memberlist.DefaultLANConfig(), options)
}

func start(ctx context.Context, node *rpc.Node, seeds cluster.Source, config *memberlist.Config, options []rpc.ServiceOption) (*Gossip, error) {
	if !(*engine.Node)(node).Listens() {
		return nil, errors.New("cannot gossip: the node does not listen")
	}
	if host, _, err := net.SplitHostPort(node.Addr()); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return nil, fmt.Errorf("cannot gossip: others cannot dial %s; listen at one address, or use rpc.Advertise", node.Addr())
	}
	g := &Gossip{roster: roster{alive: map[string]bool{}}}
	seedGroup, unfollow, err := cluster.Follow(ctx, node, seeds, cluster.OnError(g.roster.report))
	if err != nil {
		return nil, fmt.Errorf("cannot gossip: %w", err)
	}

	t := newTransport(node)
	config.Name, config.Transport, config.Events = nameOf(node.Addr()), t, &g.roster
	config.RequireNodeNames = true
	config.DisableTcpPings = true // they would use the same connection as the other pings
	config.Logger = log.New(logWriter{node.Logger()}, "", 0)
	carrier.RegisterGossip(node, t, rpc.Parallel, options...)
	if g.list, err = memberlist.Create(config); err != nil {
		unfollow()
		return nil, errors.Join(fmt.Errorf("cannot gossip: %w", err), t.Shutdown())
	}

	ctx, g.stop = node.UntilDraining(context.Background())
	var finish func(struct{}, error)
	g.done, finish = loop.NewFuture[struct{}]()
	go g.seek(ctx, seedGroup)
	go func() {
		<-ctx.Done()
		unfollow()
		// Those who miss the news find out as they would of a crash.
		_ = g.list.Leave(leaveTimeout)
		finish(struct{}{}, g.list.Shutdown())
	}()
	return g, nil
}

// seek exchanges lists with the seeds that are not known to be in the pool.
func (g *Gossip) seek(ctx context.Context, seeds *rpc.Group) {
	for {
		absent := slices.DeleteFunc(seeds.Peers(), func(p *rpc.Peer) bool { return g.roster.has(p.Addr()) })
		rand.Shuffle(len(absent), func(i, j int) { absent[i], absent[j] = absent[j], absent[i] })
		absent = absent[:min(len(absent), seedsAtOnce)]
		problems := make([]error, len(absent))
		var attempts sync.WaitGroup
		for i, seed := range absent {
			attempts.Go(func() { problems[i] = g.meet(seed.Addr()) })
		}
		attempts.Wait()

		pause := mendInterval
		if g.list.NumMembers() <= 1 {
			pause = lonelyInterval
			if err := errors.Join(problems...); err != nil && ctx.Err() == nil {
				g.roster.reportAlone(err)
			}
		}
		if loop.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (g *Gossip) meet(addr string) error {
	_, err := g.list.Join([]string{nameOf(addr) + "/" + placeholder.String()})
	if err != nil {
		return fmt.Errorf("the seed %s: %s", addr, cause(err))
	}
	return nil
}

// cause drops memberlist's wrapping, which names the placeholder.
func cause(err error) string {
	text := err.Error()
	if _, rest, ok := strings.Cut(text, placeholder.String()+": "); ok {
		text = rest
	}
	return strings.TrimSpace(text)
}

// Watch implements cluster.Source.
func (g *Gossip) Watch(ctx context.Context, update func(addrs []string, err error)) error {
	defer g.roster.watch(update)()
	if _, err := g.done.Await(ctx); err != nil {
		return nil
	}
	return errors.New("gossip has stopped")
}

// Close tells the pool that the node is leaving, which takes up to two seconds, and
// stops. Watchers keep their last list of the others.
func (g *Gossip) Close() error {
	g.stop()
	_, err := g.done.Await(context.Background())
	return err
}
