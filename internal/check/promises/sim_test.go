package promises_test

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/promises"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestPromisesHoldAmongRandomFaults(t *testing.T) {
	var (
		total    promises.Tally
		announce sync.Once
	)
	counted := map[uint64]bool{} // some seeds run more than once
	report := sim.Run(t, func(w *sim.World) {
		tally, err := newCluster(w).run()
		if err != nil {
			// bench/mutate reads this, and need not wait for the run to be shrunk.
			announce.Do(func() { t.Logf("seed %d: %v", w.Seed(), err) })
			w.Fatalf("%v", err)
		}
		if !counted[w.Seed()] {
			counted[w.Seed()] = true
			total.Add(tally)
		}
	}, sim.Seeds(defaultSeeds()), sim.OneProcess())
	t.Log(total)
	if err := total.CheckProgress(); err != nil && report.Runs > 10 && report.Finished {
		t.Error(err)
	}
}

// defaultSeeds is lower for the race detector, which makes a seed ten times as slow.
func defaultSeeds() int {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 30
	}
	return 200
}

var servers = []string{"s0:7000", "s1:7000", "s2:7000"}

type cluster struct {
	*sim.World
	ledger  *promises.Ledger
	options []rpc.NodeOption
	storm   promises.Load
	healed  promises.Load
	nodes   []*sim.Node // the servers, then the clients
	lives   []*life     // the latest of each
}

type life struct {
	*promises.Member
	driving, leaving bool
}

// newCluster draws the seed's settings and boots the nodes.
func newCluster(w *sim.World) *cluster {
	r := w.Rand()
	c := &cluster{World: w, ledger: promises.OpenLedger(make([]byte, promises.LedgerSize(10_000)))}
	c.storm = promises.Load{
		Seed: w.Seed(), Until: 250, Workers: 4, Burst: 2 + r.IntN(8), Rare: 4 << r.IntN(4),
		Pause: 10 * time.Millisecond << r.IntN(8), Disconnects: []int{0, 2, 4, 16}[r.IntN(4)],
	}
	c.healed = promises.Load{Seed: w.Seed() + 1, Workers: 4, Burst: 4, Rare: 8, Pause: 50 * time.Millisecond, Healed: true}
	switch r.IntN(32) {
	case 0: // deep queues
		c.storm.Until, c.storm.Burst, c.storm.Rare, c.storm.Pause, c.storm.Disconnects = 2000, 600, 64, time.Millisecond, 1
	case 1, 2, 3, 4, 5, 6:
		c.options = append(c.options, rpc.Limit(rpc.Limits{Handlers: 8, ConnectionHandlers: 4, ConnectionStreams: 1, QueuedBytes: 1 << 10, Memory: 1 << 20}))
		// Two handlers that call back at once could fill so small a send queue, and be rightly refused.
		c.healed.Workers, c.healed.Burst, c.healed.Rare = 1, 1, 1<<30
	}
	if r.IntN(3) == 0 {
		// On a slow link, a large request is still on its way when its connection is replaced.
		w.SetLink(sim.Link{Latency: time.Millisecond, Jitter: 4 * time.Millisecond, Bandwidth: 64 << 10 << r.IntN(4)})
	}
	if r.IntN(2) == 0 {
		c.options = append(c.options, rpc.MaxConnectionAge(100*time.Millisecond<<r.IntN(6)))
	}
	// Only deep queues fill enough for an early write.
	if r.IntN(2) == 0 || c.storm.Burst > 100 {
		c.options = append(c.options, *opaque.New[rpc.NodeOption](func(s *setup.Settings) error {
			s.Tuned = true
			return nil
		}))
	}
	for i, name := range []string{"s0", "s1", "s2", "c0", "c1"} {
		c.lives = append(c.lives, nil)
		c.nodes = append(c.nodes, w.Node(name, func(n *sim.Node) { c.boot(n, i) }))
	}
	return c
}

func (c *cluster) boot(n *sim.Node, index int) {
	member, err := promises.Join(promises.Config{
		Ledger: c.ledger, Servers: servers, Index: index,
		NewNode: func(options ...rpc.NodeOption) (*rpc.Node, error) {
			return n.RPC(append(options, c.options...)...), nil
		},
		Stall: func() {
			// Parking the thread that drives the loop is blocking, as the simulator can repeat it.
			thread := sched.ThreadOf(sched.CurrentParker())
			thread.Host().AfterFunc(time.Duration(c.Rand().Int64N(int64(300*time.Millisecond))), thread.Unpark)
			thread.Park("a stall")
		},
		Disconnect: func(peer *rpc.Peer) {
			// The server does not hear of it.
			c.Cut(n, c.nodes[slices.Index(servers, peer.Addr())])
			peer.Disconnect()
			_ = loop.Sleep(context.Background(), 10*time.Millisecond) // fails only if the node closes
			c.Heal()
		},
	})
	if err != nil {
		c.Fatalf("%v", err)
	}
	l := &life{Member: member}
	c.lives[index] = l
	if index >= len(servers) {
		l.drive(c.storm)
	}
}

func (l *life) drive(load promises.Load) {
	l.driving = true
	l.Node.Go(func(context.Context) {
		l.Drive(load)
		l.driving = false
	})
}

func (c *cluster) idle() bool {
	return !slices.ContainsFunc(c.lives, func(l *life) bool { return l == nil || l.driving || l.leaving })
}

// settleTime outlasts a timeout of each kind, one after the other.
const settleTime = 30 * time.Second

func (c *cluster) run() (promises.Tally, error) {
	c.Chaos(sim.AllFaults)
	over := func() bool { return c.ledger.Calls() >= c.storm.Until }
	for i := 0; i < 20 && !c.Until(c.storm.Pause*4+time.Duration(c.Rand().Int64N(int64(time.Second))), over); i++ {
		if c.Rand().IntN(3) == 0 {
			c.restartGracefully(c.Rand().IntN(len(c.nodes)))
		}
	}
	c.Calm()
	c.Heal()
	stuck := !c.Until(2*time.Minute, c.idle)
	if !stuck {
		c.Sleep(settleTime)
		c.healed.Until = c.ledger.Calls() + 50
		for _, l := range c.lives[len(servers):] {
			l.drive(c.healed)
		}
		stuck = !c.Until(time.Minute, c.idle)
		c.Sleep(settleTime) // for one-way calls' handlers, which may call back over a slow link
	}
	for _, l := range c.lives {
		l.Finish()
	}
	tally, err := c.ledger.Check()
	if err == nil && stuck {
		err = fmt.Errorf("broken promise: the workload is stuck after healing: %v", tally)
	}
	return tally, err
}

func (c *cluster) restartGracefully(index int) {
	n, l, limit := c.nodes[index], c.lives[index], 10*time.Millisecond<<c.Rand().IntN(9)
	if !n.Up() || l.leaving {
		return
	}
	l.leaving = true
	l.Node.Go(func(context.Context) {
		_ = loop.Blocking(func() error {
			ctx, cancel := context.WithTimeout(context.Background(), limit)
			defer cancel()
			err := l.Node.Shutdown(ctx)
			// The workers end meanwhile. One long sleep could pass within a pause of the node.
			for range 10 {
				_ = loop.Sleep(context.Background(), 10*time.Millisecond) // cannot fail off a loop
			}
			return err
		})
		l.Finish()
		l.leaving = false
	})
	if c.Until(time.Minute, func() bool { return !l.leaving || c.lives[index] != l }) && c.lives[index] == l {
		n.Restart()
	}
}
